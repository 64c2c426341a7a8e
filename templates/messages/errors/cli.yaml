chart_query:
  en: '--format chart needs --query trend, but got --query {query}. Remove --query, or use another format.'
  zh: "--format chart 只支持 --query trend，实际为 --query {query}。请去掉 --query，或改用其他格式。"
file_error:
  en: "{path}: {reason}."
  zh: "{path}：“{reason}”。"
output_error:
  en: "Can't write the output: {reason}."
  zh: "无法写入输出：“{reason}”。"
connection_not_found:
  en: 'Airflow gave no Connection "{name}". Create it, or check that the secrets backend is reachable.'
  zh: "Airflow 未返回 Connection“{name}”。请创建该 Connection，或检查密钥后端是否可访问。"
history_not_shared:
  en: "The history that this worker reads is not the history that this DAG run started with. Workers that share no disk each have their own SQLite file. Set `history` to a PostgreSQL database."
  zh: "此 worker 读取的历史库不是本次 DAG 运行开始时使用的历史库。不共享磁盘的 worker 各有自己的 SQLite 文件。请将 history 设为 PostgreSQL 数据库。"
protocol_mismatch:
  en: "The DAG file uses protocol {actual}, but this version of psi-monitor needs protocol {expected}. Run `psi-monitor dags` again."
  zh: "DAG 文件使用的协议版本为 {actual}，而当前版本的 psi-monitor 需要 {expected}。请重新运行 psi-monitor dags。"
