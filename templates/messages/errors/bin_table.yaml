truncated_category_list:
  en: 'a category list is truncated with "...". Write out every category of that bin.'
  zh: "某个类别列表被“...”截断。请写出该分箱的全部类别。"
also_configured:
  en: "bins are defined both in the configuration and in the bin table. Remove the variable's edges, groups, method and bins, or its rows in the table."
  zh: "配置和分箱表中都定义了分箱。请删除该变量的 edges、groups、method 和 bins，或删除它在分箱表中的各行。"
duplicate_bin:
  en: 'the bin "{label}" is listed more than once. Remove the duplicate.'
  zh: "分箱“{label}”出现了不止一次。请删除重复项。"
special_row_without_codes:
  en: "the bin \"Special\" has {row_count:,.0f} rows, but no codes. List them in the variable's special setting."
  zh: "分箱“Special”有 {row_count:,.0f} 条记录，但没有对应的特殊值。请在该变量的 special 中列出。"
percent_scale_required:
  en: "the bins are in percent. Set the variable's percent to fraction if 20% is 0.2 in the data, else to points."
  zh: "分箱以百分数表示。若 20% 在数据中为 0.2，请将该变量的 percent 设为 fraction，否则设为 points。"
reversed_bounds:
  en: 'the upper bound of the bin "{label}" is less than its lower bound.'
  zh: "分箱“{label}”的上界小于下界。"
too_many_bins:
  en: "{bin_count} bins and {code_count} special codes exceed the limit of {max_bins} bins and {max_codes} special codes."
  zh: "共有 {bin_count} 个分箱和 {code_count} 个特殊值，而上限为 {max_bins} 个分箱和 {max_codes} 个特殊值。"
special_code_without_row:
  en: "the special code {code} has no row in the bin table. Add the row, or remove the code from special."
  zh: "特殊值 {code} 在分箱表中没有对应的行。请添加该行，或将其从 special 中删除。"
excluded_edge:
  en: 'there is a gap between "{lower}" and "{upper}": neither includes {edge}.'
  zh: "“{lower}”与“{upper}”之间有空缺：两者都不包含 {edge}。"
gap:
  en: 'there is a gap between "{lower}" and "{upper}".'
  zh: "“{lower}”与“{upper}”之间有空缺。"
overlap:
  en: 'there is an overlap between "{lower}" and "{upper}".'
  zh: "“{lower}”与“{upper}”有重叠。"
ambiguous_edge:
  en: "either \"{lower}\" or \"{upper}\" could include {edge}. Set the variable's closed to left or right."
  zh: "无法确定 {edge} 属于“{lower}”还是“{upper}”。请将该变量的 closed 设为 left 或 right。"
conflicting_files:
  en: "an earlier file defines different bins for this variable. Keep it in only one file."
  zh: "前面的文件为该变量定义了不同的分箱。请只在一个文件中保留该变量。"
no_bins:
  en: "{file} contains no bins."
  zh: "{file} 中没有分箱。"
missing_columns:
  en: "{file} needs the columns variable and bin, then count or share, and optionally points."
  zh: "{file} 需要 variable 和 bin 两列，以及 count 或 share 列，points 列可选。"
sample_size_required:
  en: "{location}: shares require a sample size. Add a sample_size column, or set development.rows."
  zh: "{location}：使用占比时需要样本量。请添加 sample_size 列，或设置 development.rows。"
invalid_share_sum:
  en: "{location}: the shares add up to {share_sum:g}, not to 1 or 100. Check that every bin is listed."
  zh: "{location}：占比合计为 {share_sum:g}，而不是 1 或 100。请检查是否遗漏了分箱。"
invalid_number:
  en: "{location}: the {field} of the bin \"{label}\" can't be \"{value}\". Use a finite number; counts must be integers, and counts and shares at least 0."
  zh: "{location}：分箱“{label}”的 {field} 不能是“{value}”。请使用有限的数值；count 须为整数，count 和 share 不能为负。"
unknown_json_format:
  en: "{file} is not a JSON export of toad or optbinning."
  zh: "{file} 不是 toad 或 optbinning 导出的 JSON 文件。"
