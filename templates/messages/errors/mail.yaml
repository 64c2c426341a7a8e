# Errors of email and chat delivery. A hint is appended to another text, so its English text starts with a space.
server_unavailable:
  en: "Can't connect or log in to the SMTP server {address}: {cause}.{hint}"
  zh: "无法连接或登录 SMTP 服务器 {address}：“{cause}”。{hint}"
non_ascii_credentials:
  en: "Can't log in to the SMTP server {address}: email.username and email.password must be ASCII."
  zh: "无法登录 SMTP 服务器 {address}：email.username 和 email.password 只能包含 ASCII 字符。"
message_rejected:
  en: "The SMTP server did not accept the email to {recipient}: {reply}"
  zh: "SMTP 服务器未接受发给 {recipient} 的邮件：“{reply}”"
unencrypted_password:
  en: "email.security is none, so the password would be sent unencrypted. Set it to starttls or tls."
  zh: "email.security 为 none，密码将以明文发送。请将其设为 starttls 或 tls。"
unencrypted_token:
  en: "email.security is none, so the OAuth2 token would be sent unencrypted. Set it to starttls or tls."
  zh: "email.security 为 none，OAuth2 令牌将以明文发送。请将其设为 starttls 或 tls。"
incomplete_credentials:
  en: "Set both email.username and email.password, or neither."
  zh: "email.username 和 email.password 须同时设置，或都不设置。"
exchange_permission_hint:
  en: " On Exchange Online, the application needs the SMTP.SendAsApp permission and access to {username}."
  zh: "在 Exchange Online 上，该应用需要 SMTP.SendAsApp 权限以及对 {username} 的访问权限。"
starttls_unsupported_hint:
  en: " Set email.security to tls, or to none for a relay that does not encrypt."
  zh: "请将 email.security 设为 tls；若中继服务器不加密，则设为 none。"

certificate_nonconforming_hint:
  en: " The certificate chain violates RFC 5280, whichever CA signed it. Have the certificate, or its CA's, reissued."
  zh: "证书链不符合 RFC 5280，与由哪个 CA 签发无关。请重新签发该证书或其 CA 的证书。"
certificate_incomplete_chain_hint:
  en: " email.ca_file must contain the root CA certificate and any intermediate certificates."
  zh: "email.ca_file 须包含根 CA 证书及所有中间证书。"
certificate_unknown_authority_hint:
  en: " If a private CA signed the certificate, set email.ca_file."
  zh: "若证书由内部 CA 签发，请设置 email.ca_file。"
certificate_host_mismatch_hint:
  en: " Use the host name that is on the certificate."
  zh: "请使用证书上的主机名。"
certificate_expired_hint:
  en: " Have the certificate renewed, or check the system clock."
  zh: "请续期证书，或检查系统时钟。"

oauth_extra_missing:
  en: 'OAuth2 requires the "oauth2" extra. Run pip install ".[oauth2]" in a clone.'
  zh: 'OAuth2 需要可选依赖 oauth2。请在代码仓库目录中运行 pip install ".[oauth2]"。'
oauth_settings_incomplete:
  en: "OAuth2 for email requires client_id, client_secret, and tenant_id or token_url."
  zh: "邮件使用 OAuth2 时，须设置 client_id、client_secret，以及 tenant_id 或 token_url。"
oauth_url_not_https:
  en: "email.token_url must start with https://, so that the client secret is encrypted."
  zh: "email.token_url 须以 https:// 开头，以便加密传输客户端密钥。"
oauth_timeout:
  en: "The OAuth2 token request to {url} timed out after {timeout_seconds} seconds."
  zh: "向 {url} 请求 OAuth2 令牌超时（{timeout_seconds} 秒）。"
oauth_request_failed:
  en: "The OAuth2 token request to {url} failed: {cause}.{hint}"
  zh: "向 {url} 请求 OAuth2 令牌失败：“{cause}”。{hint}"
oauth_token_missing:
  en: "The OAuth2 token request to {url} failed: the response contains no access_token."
  zh: "向 {url} 请求 OAuth2 令牌失败：响应中没有 access_token。"

chat_extra_missing:
  en: 'Chat requires the "chat" extra. Run pip install ".[chat]" in a clone.'
  zh: '群聊通知需要可选依赖 chat。请在代码仓库目录中运行 pip install ".[chat]"。'
apprise_outdated:
  en: >-
    Chat requires Apprise 2.5 or later, but {version} is installed. Older versions report a rejected message as sent.
    Run pip install "apprise>=2.5", without Airflow's constraints file.
  zh: '群聊通知需要 Apprise 2.5 或更高版本，当前为 {version}。旧版本会把被拒收的消息报告为已发送。请运行 pip install "apprise>=2.5"，且不要使用 Airflow 的约束文件。'
chat_url_unsupported:
  en: 'The url of the chat "{name}" is not a valid Apprise URL.'
  zh: "群聊“{name}”的 url 不是有效的 Apprise 地址。"
chat_delivery_failed:
  en: 'The chat "{name}" did not accept the message.'
  zh: "群聊“{name}”未接受该消息。"

enqueue_failed:
  en: "The notifications for {period} could not be enqueued, and stay pending: {cause}"
  zh: "{period} 的通知未能加入发送队列，仍待发送：{cause}"
