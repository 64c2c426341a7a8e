# Arguments
period_and_range:
  en: "--period can't be combined with --from or --to. Give either --period, or --from and --to."
  zh: "--period 不能与 --from 或 --to 同时使用。请只指定 --period，或指定 --from 和 --to。"
range_without_start:
  en: "--to needs --from."
  zh: "指定 --to 时必须同时指定 --from。"
no_complete_period_in_range:
  en: "No complete period lies from {start} to {end}. Widen --from and --to, or run an open period with --period."
  zh: "{start} 至 {end} 之间没有完整的期间。请扩大 --from 和 --to 的范围，或用 --period 运行尚未结束的期间。"
no_complete_period_since:
  en: "No complete period lies from {start} to today. Give an earlier --from, or run an open period with --period."
  zh: "自 {start} 至今没有完整的期间。请将 --from 提前，或用 --period 运行尚未结束的期间。"
future_period:
  en: "{period} has not begun yet. The current period is {current_period}."
  zh: "{period} 尚未开始。当前期间为 {current_period}。"
unknown_model:
  en: 'There is no model "{name}" in the configuration or the history.{suggestion}'
  zh: "配置和历史库中都没有模型“{name}”。{suggestion}"
period_not_stored:
  en: "The history has no run of {model} for {period}. `psi-monitor history` lists the stored periods."
  zh: "历史库中没有 {model} 在 {period} 的运行记录。可用 psi-monitor history 查看已存储的期间。"
range_not_stored:
  en: "The history has no run from {first} to {last}. `psi-monitor history` lists the stored periods."
  zh: "历史库中没有 {first} 至 {last} 的运行记录。可用 psi-monitor history 查看已存储的期间。"

# Configuration
query_file_unreadable:
  en: "can't read query_file {path}: {reason}."
  zh: "无法读取 query_file {path}：“{reason}”。"
query_file_not_utf8:
  en: "can't read query_file {path}: it is not UTF-8. Save it with that encoding."
  zh: "无法读取 query_file {path}：不是 UTF-8 编码。请另存为 UTF-8。"
query_file_empty:
  en: "query_file {path} is empty. It must contain a SELECT statement."
  zh: "query_file {path} 是空的，其中应有一条 SELECT 语句。"
unknown_threshold_variable:
  en: 'thresholds name the unknown variable "{variable}".{suggestion}'
  zh: "阈值设置中的变量“{variable}”不存在。{suggestion}"
no_baseline:
  en: "no baseline covers this period. Run `psi-monitor freeze`."
  zh: "没有适用于本期的基准。请运行 psi-monitor freeze。"
no_frozen_variables:
  en: "none of the model's variables is in this period's baseline. Check `score` and `variables`."
  zh: "本期的基准中没有该模型的任何变量。请检查 score 和 variables。"
column_not_frozen:
  en: "{column} is not in the baseline. Run `psi-monitor freeze`."
  zh: "{column} 尚未冻结到基准中。请运行 psi-monitor freeze。"

# Counting
no_rows:
  en: "the source has no rows for this period."
  zh: "数据源中没有本期的记录。"
no_recent_rows:
  en: "the source has no rows for this period or the year before it, so nothing is stored. Give --period, or --from and --to."
  zh: "数据源中没有本期及此前一年的记录，因此未存储任何结果。请指定 --period，或 --from 和 --to。"
not_ready:
  en: "ready.query reports that the period's data is not complete."
  zh: "就绪查询（ready.query）表明本期数据尚不完整。"
too_few_rows:
  en: "the period has {row_count:,} rows, fewer than ready.min_rows ({min_row_count:,})."
  zh: "本期只有 {row_count:,} 条记录，少于 ready.min_rows（{min_row_count:,}）。"
invalid_readiness_value:
  en: "ready.query returned a value that is not a boolean, a number or a date. Make it return true or false, or a count, as in SELECT count(*) FROM loads WHERE status = 'done'."
  zh: "ready.query 返回的值不是布尔值、数字或日期。请让它返回真、假或记录数，例如 SELECT count(*) FROM loads WHERE status = 'done'。"
task_ended:
  en: "the model's Airflow task ended without a result. See the task's log."
  zh: "该模型的 Airflow 任务结束时没有产生结果。请查看任务日志。"
unexpected_error:
  en: "unexpected {error_type}."
  zh: "出现意外错误（{error_type}）。"
unexpected_counting_error:
  en: "unexpected {error_type} while counting."
  zh: "统计时出现意外错误（{error_type}）。"

# Restatements
revision_kept:
  en: "the stored results remain effective."
  zh: "已存储的结果仍然有效。"
revision_kept_for_columns:
  en: "the stored results remain effective. A restatement needs every column that the period was measured with."
  zh: "已存储的结果仍然有效。重述某一期需要该期原有的全部列。"
unapproved_restatement:
  en: "since the period was measured, {changed_inputs} changed, and that would lower {subject} from {status}. The stored results remain effective. To restate it, run it with --reason and --approved-by (in a DAG, the parameters reason and approved_by)."
  zh: "本期评估之后，{changed_inputs}发生了变化，这会使 {subject} 的状态从 {status} 降低。已存储的结果仍然有效。如需重述，请在运行时指定 --reason 和 --approved-by（在 DAG 中为参数 reason 和 approved_by）。"
changed_configuration:
  en: "its configuration"
  zh: "其配置"
changed_rows:
  en: "its rows"
  zh: "其记录"
variable_in_segment:
  en: "{variable} in {segment}"
  zh: "分群 {segment} 中的 {variable}"

# Cohorts
cohort_problem:
  en: "{outcome}, for {period}: {cause}"
  zh: "{outcome}（{period} 批次）：{cause}"
outcome_not_frozen:
  en: "the outcome is not in the baseline. Run `psi-monitor freeze`."
  zh: "该表现指标尚未冻结到基准中。请运行 psi-monitor freeze。"
cohort_rows_removed:
  en: "the cohort's rows are no longer in the source. Keep them until the outcome's window and lag have passed."
  zh: "数据源中已没有该批次的记录。请将其保留到表现期（window）和滞后期（lag）结束。"
invalid_pd:
  en: "{column} is not a number from 0 to 1 in some labelled rows. Store a PD of 12% as 0.12."
  zh: "部分有标签记录的 {column} 不在 0 到 1 之间。12% 的违约概率应存为 0.12。"
low_label_coverage:
  en: "only {coverage:.1%} of its rows have a label, too few to evaluate the cohort."
  zh: "该批次只有 {coverage:.1%} 的记录有标签，不足以评估。"
