# Errors in database URLs, Airflow Connections, TLS settings and `${NAME}` references in SQL.
variable_not_set:
  en: '"{connection_id}" is an Airflow Connection. Outside a DAG, set {variable_name} to its URI.'
  zh: "“{connection_id}”是 Airflow 连接。在 DAG 之外运行时，请将 {variable_name} 设为其地址。"
id_is_url:
  en: "Expected the id of an Airflow Connection, but got a URL."
  zh: "Airflow 连接应填写其 ID，而不是地址。"
invalid_uri:
  en: 'The Airflow Connection "{connection_id}" is not a valid URI.'
  zh: "Airflow 连接“{connection_id}”的地址无效。"
unescaped_password:
  en: "A database URL has an @ in its password. Write it as %40, or pass the password as ${{NAME}} inside the URL."
  zh: "数据库地址的密码中含有 @。请写作 %40，或在地址中用 ${{NAME}} 传入密码。"
malformed_url:
  en: "A database URL is not of the form dialect://user:password@host/database."
  zh: "数据库地址应形如 dialect://user:password@host/database。"
invalid_url:
  en: "The {driver} URL is not valid: {cause}"
  zh: "{driver} 的连接地址无效：“{cause}”"
driver_missing:
  en: "No driver for {driver} ({cause}). {hint}"
  zh: "没有安装 {driver} 的驱动（“{cause}”）。{hint}"
install_extra_hint:
  en: 'Install the "{extra}" extra: pip install ".[{extra}]" in a clone.'
  zh: '请安装可选依赖 {extra}：在代码仓库目录中运行 pip install ".[{extra}]"。'
install_dialect_hint:
  en: "Check the URL's scheme, and install its SQLAlchemy dialect and driver."
  zh: "请检查地址的协议名，并安装对应的 SQLAlchemy 方言和驱动。"

unsupported_authentication:
  en: 'The Airflow Connection authenticates with "{extra}", which only its Airflow hook supports. {hint}'
  zh: "该 Airflow 连接通过“{extra}”认证，只有 Airflow 自身的 hook 支持这种方式。{hint}"
snowflake_authentication_hint:
  en: "Use private_key_file, an access token or a password."
  zh: "请使用 private_key_file、访问令牌或密码。"
bigquery_authentication_hint:
  en: "Use key_path, keyfile_dict or the worker's default credentials."
  zh: "请使用 key_path、keyfile_dict 或工作节点的默认凭据。"
sid_and_service_name:
  en: "The Airflow Connection has both sid and service_name. Remove one of them."
  zh: "该 Airflow 连接同时设置了 sid 和 service_name。请删除其中之一。"
odbc_driver_missing:
  en: 'The Airflow Connection names no ODBC driver. Add the extra "driver": "ODBC Driver 18 for SQL Server".'
  zh: '该 Airflow 连接未指定 ODBC 驱动。请在 extra 中添加 "driver": "ODBC Driver 18 for SQL Server"。'

pymysql_outdated:
  en: >-
    TLS requires PyMySQL 1.2 or later, because older versions connect unencrypted if the server offers no TLS.
    Run pip install "pymysql>=1.2".
  zh: 'TLS 需要 PyMySQL 1.2 或更高版本：服务器不支持 TLS 时，旧版本会改用明文连接。请运行 pip install "pymysql>=1.2"。'
invalid_tls_files:
  en: "Can't load the warehouse's ssl_ca, ssl_cert, ssl_key or ssl_cipher: {cause}."
  zh: "无法加载数据仓库的 ssl_ca、ssl_cert、ssl_key 或 ssl_cipher：“{cause}”。"
invalid_ssl_mode:
  en: "The warehouse's ssl_mode must be one of {modes}."
  zh: "数据仓库的 ssl_mode 须为以下值之一：{modes}。"
conflicting_tls_settings:
  en: "The warehouse's settings both require and disable TLS. Remove one of them."
  zh: "数据仓库的设置既要求 TLS 又禁用了 TLS。请删除其中之一。"
invalid_boolean:
  en: "The warehouse's {setting} must be true or false."
  zh: "数据仓库的 {setting} 须为 true 或 false。"

sql_empty:
  en: "The SQL {template} is empty after expansion. Set the environment variable."
  zh: "SQL {template} 展开后为空。请设置相应的环境变量。"
sql_reference_changed:
  en: "the value of a reference in {template} differs from the frozen one. Restore it, or freeze a new version."
  zh: "{template} 中引用的变量值与冻结时不同。请恢复原值，或冻结新版本。"
