# `frequency` and `actual_frequency` are the entries month, quarter and week.
invalid:
  en: '"{value}" is not a month, a quarter or a week. Use the format 2026-03, 2026-Q1 or 2026-W09.'
  zh: "“{value}”不是有效的月份、季度或周。请使用 2026-03、2026-Q1 或 2026-W09 的格式。"
reversed_range:
  en: "The period range ends ({last}) before it starts ({first}). Swap the two periods."
  zh: "期间范围的终点（{last}）早于起点（{first}）。请对调这两个期间。"
range_too_long:
  en: "The period range {first} to {last} exceeds the limit of {max_month_count} months. Use a shorter range."
  zh: "期间范围 {first} 至 {last} 超过了 {max_month_count} 个月的上限。请缩短范围。"
frequency_mismatch:
  en: "The model is monitored by {frequency}, and {period} is a {actual_frequency}. Give a {frequency}, such as {example}."
  zh: "该模型按{frequency}监控，而 {period} 的单位是{actual_frequency}。请按{frequency}给出期间，例如 {example}。"
model_frequency_mismatch:
  en: 'Model "{model}" is monitored by {frequency}, and {period} is a {actual_frequency}. Give a {frequency}, such as {example}.'
  zh: "模型“{model}”按{frequency}监控，而 {period} 的单位是{actual_frequency}。请按{frequency}给出期间，例如 {example}。"
dag_frequency_mismatch:
  en: "This DAG's models are monitored by {frequency}, and {period} is a {actual_frequency}. Give a {frequency}, such as {example}."
  zh: "此 DAG 的模型按{frequency}监控，而 {period} 的单位是{actual_frequency}。请按{frequency}给出期间，例如 {example}。"
month:
  en: "month"
  zh: "月"
quarter:
  en: "quarter"
  zh: "季度"
week:
  en: "week"
  zh: "周"
