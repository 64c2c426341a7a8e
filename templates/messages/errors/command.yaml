config_exists:
  en: "{path} exists. Remove it, or pass another path to --config."
  zh: "{path} 已存在。请将其删除，或用 --config 指定其他路径。"
too_many_columns:
  en: "{source} has {column_count:,} columns, which exceeds the limit of {limit:,} variables."
  zh: "{source} 有 {column_count:,} 列，超过了 {limit:,} 个变量的上限。"
empty_development_window:
  en: "{source} has no rows from {first} to {last}. Change --from and --to."
  zh: "{source} 在 {first} 至 {last} 期间没有记录。请修改 --from 和 --to。"
unreadable_period_column:
  en: "{cause}{suggestion}"
  zh: "{cause}{suggestion}"
several_date_columns:
  en: "Several columns contain dates: {columns}. Set --period-column to the column that gives each row's period. Dates such as 930705 also need --date-format."
  zh: "有多列包含日期：{columns}。请用 --period-column 指定决定每条记录所属期间的列。930705 这类日期还需要 --date-format。"
no_shared_date_column:
  en: "No date column is in every file of {source}. Set --period-column to the column that gives each row's period. Dates such as 930705 also need --date-format."
  zh: "{source} 的各文件没有共同的日期列。请用 --period-column 指定决定每条记录所属期间的列。930705 这类日期还需要 --date-format。"
no_date_column:
  en: "No column of {source} contains dates. Set --period-column to the column that gives each row's period. Dates such as 930705 also need --date-format."
  zh: "{source} 中没有日期列。请用 --period-column 指定决定每条记录所属期间的列。930705 这类日期还需要 --date-format。"
verification_wrong_period:
  en: 'SQL verification failed for column "{column}": the warehouse assigned some rows to the wrong period. If the engine is not the one that its URL suggests, set dialect. If the query is not deterministic, or its rows are still being loaded, store them in a table first.'
  zh: "“{column}”列未通过 SQL 校验：数据仓库把部分记录归入了错误的期间。如果实际引擎与连接地址所示的不同，请设置 dialect。如果查询结果不确定，或数据仍在加载，请先将其存入表中。"
verification_period_counts:
  en: 'SQL verification failed for column "{column}": the row counts by period differ between GROUP BY and the fetched rows. If the engine is not the one that its URL suggests, set dialect. If the query is not deterministic, or its rows are still being loaded, store them in a table first.'
  zh: "“{column}”列未通过 SQL 校验：GROUP BY 统计的各期记录数与取回的记录不符。如果实际引擎与连接地址所示的不同，请设置 dialect。如果查询结果不确定，或数据仍在加载，请先将其存入表中。"
verification_bin_count:
  en: 'SQL verification failed for column "{column}": GROUP BY counted {sql_count:,} rows in the bin {label}, but {fetched_count:,} were fetched. If the engine is not the one that its URL suggests, set dialect. If the query is not deterministic, or its rows are still being loaded, store them in a table first.'
  zh: "“{column}”列未通过 SQL 校验：GROUP BY 在分箱 {label} 中统计出 {sql_count:,} 条记录，而取回的记录中为 {fetched_count:,} 条。如果实际引擎与连接地址所示的不同，请设置 dialect。如果查询结果不确定，或数据仍在加载，请先将其存入表中。"
verification_period_boundary:
  en: 'SQL verification failed for column "{column}": the warehouse assigned a date on a period boundary to the wrong period. If the engine is not the one that its URL suggests, set dialect.'
  zh: "“{column}”列未通过 SQL 校验：数据仓库把期间边界上的日期归入了错误的期间。如果实际引擎与连接地址所示的不同，请设置 dialect。"
verification_query_failed:
  en: 'SQL verification failed for column "{column}". If the engine is not the one that its URL suggests, set dialect. Cause: {cause}'
  zh: "“{column}”列未通过 SQL 校验。如果实际引擎与连接地址所示的不同，请设置 dialect。原因：{cause}"
verification_row_count:
  en: "SQL verification failed: the warehouse counted {sql_count:,} rows, but {fetched_count:,} were fetched. If the engine is not the one that its URL suggests, set dialect. If the query is not deterministic, or its rows are still being loaded, store them in a table first."
  zh: "未通过 SQL 校验：数据仓库统计出 {sql_count:,} 条记录，而取回了 {fetched_count:,} 条。如果实际引擎与连接地址所示的不同，请设置 dialect。如果查询结果不确定，或数据仍在加载，请先将其存入表中。"
verification_segment_counts:
  en: 'SQL verification failed for column "{column}": the row counts by segment differ between GROUP BY and the fetched rows. If the engine is not the one that its URL suggests, set dialect. If the query is not deterministic, or its rows are still being loaded, store them in a table first.'
  zh: "“{column}”列未通过 SQL 校验：GROUP BY 统计的各分群记录数与取回的记录不符。如果实际引擎与连接地址所示的不同，请设置 dialect。如果查询结果不确定，或数据仍在加载，请先将其存入表中。"
backtest_no_variables:
  en: "the model has no numeric variable whose bins are fitted, so there are no binning strategies to compare."
  zh: "该模型没有需要拟合分箱的数值变量，因此没有可比较的分箱策略。"
backtest_weighted_sample:
  en: "backtest can't simulate periods from a weighted development sample (development.weight)."
  zh: "backtest 无法根据加权的开发样本（development.weight）模拟各期数据。"
backtest_no_rows:
  en: "the source has no rows to replay. Select periods with --from and --to; the default is those after the development window."
  zh: "数据源中没有可回测的记录。请用 --from 和 --to 选择期间；默认使用开发样本之后的期间。"
ack_owner_and_note_required:
  en: "An acknowledgement needs an owner and a note. Set --owner and --note to non-blank text."
  zh: "确认预警需要负责人和备注。--owner 和 --note 不能为空。"
ack_incomplete_waiver:
  en: "A waiver needs both --accept-until and --approved-by."
  zh: "批准例外需要同时指定 --accept-until 和 --approved-by。"
ack_waiver_ends_before_alert:
  en: "--accept-until ({waived_until}) is before the alert's period ({period}). Use {period} or later."
  zh: "--accept-until（{waived_until}）早于预警所在期间（{period}）。请使用 {period} 或更晚的期间。"
ack_superseded_alert:
  en: "The alert is not in the period's latest revision, so it can't be waived. Omit --accept-until."
  zh: "该期的最新修订中已没有这条预警，因此无法批准例外。请去掉 --accept-until。"
ack_status_not_waivable:
  en: "Only watch, warning and critical alerts can be waived. An alert for a missing measurement is always sent. Omit --accept-until."
  zh: "只有 watch、warning 和 critical 预警可以批准例外，未能测量的预警始终会发送。请去掉 --accept-until。"
ack_unknown_alert:
  en: "{model} has no such alert in {period}. Its alerts: {alerts}."
  zh: "{model} 在 {period} 没有这条预警。现有预警：{alerts}。"
ack_unknown_variable_alert:
  en: "{model} has no such alert on {variable} in {period}. Its alerts: {alerts}."
  zh: "{model} 在 {period} 没有关于 {variable} 的这条预警。现有预警：{alerts}。"
ack_no_alerts:
  en: "none"
  zh: "无"
ack_model_subject:
  en: "the model"
  zh: "模型整体"
ack_segment_subject:
  en: "{subject} in {segment}"
  zh: "{subject}（{segment}）"
list_items:
  en: "{first}, {second}"
  zh: "{first}、{second}"
check_no_dated_rows:
  en: "{source} has no rows with a readable {column}. For dates such as 930705, or day numbers, set date_format."
  zh: "{source} 中没有 {column} 可识别的记录。930705 这类日期或天数序号需要设置 date_format。"
check_settings_changed:
  en: "{settings}: changed since baseline {version} was frozen. Restore the settings, or freeze a new version with --from, --approved-by and --reason."
  zh: "{settings}：在基准 {version} 冻结后被修改。请恢复原设置，或用 --from、--approved-by 和 --reason 冻结新版本。"
check_not_frozen:
  en: "{names}: not in the baseline yet. Run `psi-monitor freeze`."
  zh: "{names}：尚未冻结到基准中。请运行 psi-monitor freeze。"
explain_no_rows:
  en: "{source} has no rows in {period}."
  zh: "{source} 在 {period} 没有记录。"
explain_invalid_group_column:
  en: "--by can't group by {column}: it contains timestamps, or more than {limit:,} distinct values."
  zh: "--by 无法按 {column} 分组：该列是时间，或取值超过 {limit:,} 个。"
explain_outcome:
  en: "{name} is an outcome, not a variable. Its cohorts are on the model's page."
  zh: "{name} 是表现标签，不是变量。其各批次的结果见模型页面。"
explain_unknown_variable:
  en: 'No baseline of {model} has "{variable}" in {period}.{suggestion}'
  zh: "{model} 在 {period} 的基准中没有“{variable}”。{suggestion}"
