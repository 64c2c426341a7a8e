model_retired:
  en: the model is retired.
  zh: 该模型已退役。
unsupported_database:
  en: history must be the URL of a SQLite file or a PostgreSQL database, such as sqlite:///history.db.
  zh: history 必须是 SQLite 文件或 PostgreSQL 数据库的地址，例如 sqlite:///history.db。
not_found:
  en: There is no history at {url} yet. Run `psi-monitor freeze` first.
  zh: "{url} 处还没有历史库。请先运行 psi-monitor freeze。"
database_error:
  en: "The history at {url} can't be used: {driver_message}"
  zh: 无法使用历史库 {url}：“{driver_message}”
timeout:
  en: "The history at {url} can't be used: no response within query_timeout, {timeout_seconds} seconds."
  zh: 无法使用历史库 {url}：{timeout_seconds} 秒（query_timeout）内没有响应。
lock_timeout:
  en: "The history at {url} can't be used: it is still locked after {timeout_seconds} seconds."
  zh: 无法使用历史库 {url}：等待 {timeout_seconds} 秒后仍被锁定。
newer_schema:
  en: >-
    The history has schema {version}, from a newer release; this release supports schemas up to {latest_version}.
    The history was not modified. Upgrade psi-monitor.
  zh: 历史库的结构版本为 {version}，来自较新的版本；当前版本最高支持 {latest_version}。历史库未被修改，请升级 psi-monitor。
unknown_query:
  en: 'There is no query "{name}".{suggestion} Valid queries: {query_names}.'
  zh: 不存在名为“{name}”的查询。{suggestion}可用的查询有：{query_names}。
unsupported_filter:
  en: "{option} does not apply to this query, which reads the view {view_name}."
  zh: 该查询读取视图 {view_name}，不支持 {option}。
unknown_variable:
  en: The history has no variable "{variable}".
  zh: 历史库中没有变量“{variable}”。
variable_is_outcome:
  en: "{variable} is an outcome, not a variable. Use --query performance."
  zh: "{variable} 是表现标签，不是变量。请使用 --query performance。"
unknown_segment:
  en: The history has no segment "{segment}".
  zh: 历史库中没有分群“{segment}”。
