category_in_several_groups:
  en: 'the category "{category}" is in more than one group. List it only once.'
  zh: "类别“{category}”出现在多个分组中。请只列出一次。"
too_many_categories:
  en: "the column has more than {limit:,} distinct values, the limit. If it is an identifier, remove it from variables."
  zh: "该列的取值超过 {limit:,} 个的上限。如果它是标识符，请将其从 variables 中删除。"
mostly_distinct_values:
  en: "the column has {value_count:,} distinct values in {row_count:,} rows. If it is an identifier, remove it from variables."
  zh: "该列在 {row_count:,} 条记录中有 {value_count:,} 个不同取值。如果它是标识符，请将其从 variables 中删除。"
identifier_column:
  en: "the column looks like an identifier. Remove it from variables, or set type: numeric if it is a quantity."
  zh: "该列看起来是标识符。请将其从 variables 中删除；如果它是数值，请设置 type: numeric。"
ambiguous_percent_edges:
  en: "the values are written in percent, and edges could be in either unit. Set percent to points or fraction."
  zh: "取值以百分数表示，但无法确定 edges 的单位。请将 percent 设为 points 或 fraction。"
low_bin_coverage:
  en: "the bins of {variable} match only {matched_count:,} of its {row_count:,} non-missing development rows. Check the variable's type, and the spelling and case of its categories."
  zh: "{variable} 的分箱只匹配了 {row_count:,} 条非缺失开发样本记录中的 {matched_count:,} 条。请检查该变量的 type，以及各类别的拼写和大小写。"
risk_direction_required:
  en: "without development labels, the risk direction of the score {score} is unknown. Set its cutoff, or risk: high or low."
  zh: "没有开发样本标签，无法确定评分 {score} 的风险方向。请设置 cutoff，或将 risk 设为 high 或 low。"
grade_order_unverifiable:
  en: "without development labels, the order of the grades of {score} can't be verified. List the grades in score.groups, from the safest to the riskiest."
  zh: "没有开发样本标签，无法验证 {score} 各等级的顺序。请在 score.groups 中按风险从低到高列出各等级。"
grade_order_unknown:
  en: "the order of the grades {grades} can't be inferred from their names. List the grades in score.groups, from the safest to the riskiest."
  zh: "无法根据名称推断等级 {grades} 的顺序。请在 score.groups 中按风险从低到高列出各等级。"
negative_gini:
  en: "the development Gini is {gini:.2f}: the settings imply risk: {direction} for {score}, but the labels show the opposite. Check the score's pass and risk, and the outcome's bad labels."
  zh: "开发样本的 Gini 为 {gini:.2f}：按配置，{score} 的 risk 为 {direction}，但标签显示的方向相反。请检查评分的 pass 和 risk，以及表现标签的 bad 标签。"
grades_out_of_order:
  en: "the grades of {score} are out of order when sorted by name: {earlier_grade} is riskier than {later_grade}. List the grades in score.groups, from the safest to the riskiest."
  zh: "{score} 的等级按名称排序后与风险顺序不符：{earlier_grade} 的风险高于 {later_grade}。请在 score.groups 中按风险从低到高列出各等级。"
unreadable_default_dates:
  en: "{row_count:,} development rows have a value of {column} that is unreadable or is an epoch such as 1970-01-01, so they are pending. Correct the values, or set date_format."
  zh: "有 {row_count:,} 条开发样本记录的 {column} 无法识别，或是 1970-01-01 之类的纪元起点，因此记为待定。请更正这些取值，或设置 date_format。"
unlisted_labels:
  en: "{row_count:,} development rows have an unlisted label, so they are pending: {labels}. List each label under bad, good or excluded."
  zh: "有 {row_count:,} 条开发样本记录的标签未列出，因此记为待定：{labels}。请将每个标签列入 bad、good 或 excluded。"
already_in_default:
  en: "{row_count:,} development rows were already in default, and are excluded."
  zh: "有 {row_count:,} 条开发样本记录此前已违约，已被排除。"
rare_labels:
  en: "rare labels ({row_count:,})"
  zh: "少见标签（{row_count:,}）"
label_count:
  en: '"{label}" ({row_count:,})'
  zh: "“{label}”（{row_count:,}）"
list_items:
  en: "{first}, {second}"
  zh: "{first}、{second}"
exclude_rejects_hint:
  en: "If the unlabelled rows are rejects, exclude them with the outcome's where, excluded or unmatched."
  zh: "如果没有标签的记录是被拒绝的申请，请用表现标签的 where、excluded 或 unmatched 将其排除。"
low_label_coverage:
  en: "there is a label in only {coverage:.1%} of the development rows, and the minimum is {min_coverage:.0%}."
  zh: "只有 {coverage:.1%} 的开发样本记录有标签，最低要求为 {min_coverage:.0%}。"
no_goods:
  en: "there are no goods among the scored development rows."
  zh: "有评分的开发样本记录中没有好样本。"
no_bads:
  en: "there are no bads among the scored development rows."
  zh: "有评分的开发样本记录中没有坏样本。"
development_sample_required:
  en: "the model needs a development sample. Set development.from and development.to, development.source, or development.bins."
  zh: "该模型需要开发样本。请设置 development.from 和 development.to，或 development.source，或 development.bins。"
window:
  en: " from {first} to {last}"
  zh: "在 {first} 至 {last} 期间"
no_development_rows:
  en: "{source} has no development rows{window}."
  zh: "{source} {window}没有开发样本记录。"
too_few_development_rows:
  en: "the development sample has {row_count} rows{window}, and fitting bins requires at least {min_row_count}. Extend the development window."
  zh: "开发样本{window}只有 {row_count} 条记录，而分箱至少需要 {min_row_count} 条。请延长开发样本的时间范围。"
all_weights_zero:
  en: "the weight {column} is 0 in every development row. Check development.weight."
  zh: "所有开发样本记录的权重 {column} 都是 0。请检查 development.weight。"
invalid_target:
  en: "the target {column} should have 2 to {max_count} values, not {value_count:,}."
  zh: "目标列 {column} 应有 2 至 {max_count} 个取值，实际为 {value_count:,} 个。"
no_variables:
  en: "the model has nothing to monitor. Set score or variables."
  zh: "该模型没有可监控的内容。请设置 score 或 variables。"
development_rows_changed:
  en: "the development rows have changed since they were frozen, so the segment {segment} would mix two samples. Restore those rows, or freeze a new version with --from, --approved-by and --reason."
  zh: "开发样本记录在冻结后发生了变化，分群 {segment} 会混用两份样本。请恢复这些记录，或用 --from、--approved-by 和 --reason 冻结新版本。"
counts_required:
  en: "the bin files have no counts for {column}. Set development.from and development.to, or development.source."
  zh: "分箱文件中没有 {column} 的记录数。请设置 development.from 和 development.to，或 development.source。"
cutoff_requires_numeric_score:
  en: "the score {score} has a cutoff, so it must be numeric."
  zh: "评分 {score} 设置了 cutoff，因此必须是数值型。"
cutoff_not_an_edge:
  en: "the cutoff {cutoff:g} is not an edge of the score's bins, so it needs development rows. Set development.from and development.to, or development.source."
  zh: "cutoff {cutoff:g} 不是评分分箱的边界，因此需要开发样本记录。请设置 development.from 和 development.to，或 development.source。"
outcome_not_frozen:
  en: "the outcome {outcome} was not frozen: {cause}"
  zh: "表现标签 {outcome} 未能冻结：{cause}"
immature_development_rows:
  en: "{row_count:,} development rows are younger than its window of {window} months plus its lag of {lag}, so their labels are incomplete. The last mature period is {period}. Set development.to to that period, or run freeze again when the later periods have matured."
  zh: "有 {row_count:,} 条开发样本记录尚未经过 {window} 个月的表现期和 {lag} 个月的延迟，其标签不完整。最后一个已成熟的期间是 {period}。请将 development.to 设为该期，或待之后的期间成熟后重新运行 freeze。"
frequency_changed:
  en: "the model was frozen with period: {frozen}, and its history can't mix two frequencies. Restore that setting. To monitor it by {configured}, add it under a new name that `replaces` this one."
  zh: "该模型冻结时的 period 为 {frozen}，其历史记录不能混用两种周期。请恢复原设置。如需改为 {configured}，请以新名称添加模型，并用 replaces 指向本模型。"
already_frozen:
  en: "baseline {version} is frozen. A new version needs --from, --approved-by and --reason."
  zh: "基准 {version} 已冻结。冻结新版本需要 --from、--approved-by 和 --reason。"
settings_changed:
  en: "{settings}: changed since baseline {version}. A new version needs --from, --approved-by and --reason."
  zh: "{settings}：在基准 {version} 冻结后被修改。冻结新版本需要 --from、--approved-by 和 --reason。"
concurrent_freeze:
  en: "another freeze stored a baseline while this one was running. Run freeze again."
  zh: "本次冻结期间，另一个 freeze 进程保存了基准。请重新运行 freeze。"
periods_already_evaluated:
  en: "periods up to {last_period} are already evaluated, and keep their baseline. Use --from {next_period} or later."
  zh: "截至 {last_period} 的期间已评估，须沿用原基准。请使用 --from {next_period} 或更晚的期间。"
partly_frozen:
  en: "Apart from these errors, the following models are frozen: {models}."
  zh: "除上述错误外，以下模型已冻结：{models}。"
