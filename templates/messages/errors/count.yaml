column_not_found:
  en: '{source} has no column "{column}".{hint}'
  zh: "{source} 中没有“{column}”列。{hint}"
duplicate_column:
  en: '{source} has {column_count} columns named "{column}". Rename all but one.'
  zh: "{source} 中有 {column_count} 列都名为“{column}”。请只保留一列使用该名称。"
not_a_column:
  en: "expected one column of values (a list, an array or a Series), not {type_name}."
  zh: "应传入一列取值（列表、数组或 Series），而不是 {type_name}。"
nested_type:
  en: "values of the nested type {type_name} can't be binned. Pass a column of numbers or text."
  zh: "嵌套类型 {type_name} 的取值无法分箱。请传入数字或文本列。"
unsupported_values:
  en: 'column "{column}" contains values that are neither numbers nor text. Cast it to one of those types.'
  zh: "“{column}”列的取值既不是数字也不是文本。请将其转换为其中一种类型。"
too_many_values:
  en: 'column "{column}" has more than {limit:,} distinct values, the limit. If it is an identifier, remove it from variables.'
  zh: "“{column}”列的取值超过 {limit:,} 个的上限。如果它是标识符，请将其从 variables 中删除。"
too_many_query_values:
  en: "the column has more than {limit:,} distinct values, the limit. If it is an identifier, remove it from variables."
  zh: "该列的取值超过 {limit:,} 个的上限。如果它是标识符，请将其从 variables 中删除。"
too_many_segment_values:
  en: 'segment column "{column}" has more than {limit:,} distinct values, the limit. Group its values, or remove it from segments.'
  zh: "分群列“{column}”的取值超过 {limit:,} 个的上限。请合并其取值，或将其从 segments 中删除。"
segment_values_changed:
  en: "a segment column gained values between two queries. The table was probably being loaded: run again when the load has finished."
  zh: "两次查询之间，某个分群列出现了新的取值。数据表可能正在加载，请在加载完成后重新运行。"
period_row_count_mismatch:
  en: 'the bins of column "{column}" contain {binned_count:,} rows for {period}, but the row count is {row_count:,}. The table was probably being loaded: run again when the load has finished.'
  zh: "{period} 共有 {row_count:,} 条记录，而“{column}”列的各分箱合计 {binned_count:,} 条。数据表可能正在加载，请在加载完成后重新运行。"
sample_row_count_mismatch:
  en: 'the bins of column "{column}" contain {binned_count:,} rows, but the row count is {row_count:,}. The table was probably being loaded: run again when the load has finished.'
  zh: "样本共有 {row_count:,} 条记录，而“{column}”列的各分箱合计 {binned_count:,} 条。数据表可能正在加载，请在加载完成后重新运行。"
source_changed:
  en: "the source changed from {first_count:,} to {second_count:,} rows between two scans. Run again when the load has finished."
  zh: "两次读取之间，数据源的记录数由 {first_count:,} 变为 {second_count:,}。请在加载完成后重新运行。"
float_type_mismatch:
  en: 'the driver reports column "{column}" as a 4-byte float, but it contains doubles. If the engine is not the one that its URL suggests, set dialect.'
  zh: "驱动将“{column}”列标为单精度浮点数，实际却是双精度。如果实际引擎与连接地址所示的不同，请设置 dialect。"
spill_failed:
  en: "can't write the rows to a temporary file in {directory}: {cause}. Set TMPDIR to a directory with enough free space."
  zh: "无法在 {directory} 中写入临时文件（“{cause}”）。请将 TMPDIR 设为空间充足的目录。"
invalid_weights:
  en: "the weight {column} is missing, non-numeric, infinite or negative in {row_count:,} development rows. Give every row a finite weight of 0 or more."
  zh: "有 {row_count:,} 条开发样本记录的权重 {column} 缺失、不是数字、为无穷大或为负数。请为每条记录提供不小于 0 的有限权重。"
