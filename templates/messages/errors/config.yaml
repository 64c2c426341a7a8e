# A text without a final period is a validator's error, which is shown after the path of the invalid key.
variable_not_set:
  en: The configuration uses {reference}, but that environment variable is not set.
  zh: 配置中使用了 {reference}，但该环境变量未设置。
embedded_variable_not_set:
  en: The configuration uses a ${{...}} inside a longer value, but that environment variable is not set.
  zh: 配置的某个值中含有 ${{...}}，但该环境变量未设置。
file_not_found:
  en: The configuration file {path} does not exist. Set --config, or create the file with `psi-monitor init`.
  zh: 配置文件 {path} 不存在。请指定 --config，或用 psi-monitor init 生成。
file_unreadable:
  en: 'Can''t read {path}: {cause}.'
  zh: 无法读取 {path}：“{cause}”。
file_too_large:
  en: '{file_name} exceeds the size limit of {max_bytes:,} bytes.'
  zh: '{file_name} 超过了 {max_bytes:,} 字节的上限。'
invalid_encoding:
  en: '{file_name} is not valid UTF-8 text. Save it as UTF-8.'
  zh: '{file_name} 不是有效的 UTF-8 文本。请另存为 UTF-8 编码。'
not_a_mapping:
  en: '{file_name} must be a YAML mapping with keys such as `models:`.'
  zh: '{file_name} 必须是 YAML 映射，包含 models 等键。'
invalid_yaml:
  en: '{file_name}, line {line_number}: not valid YAML ({problem}). Check its quotes, and indent with spaces.'
  zh: '{file_name} 第 {line_number} 行不是有效的 YAML（“{problem}”）。请检查引号，并用空格缩进。'
too_deeply_nested:
  en: '{file_name} exceeds the nesting limit of {max_depth} levels.'
  zh: '{file_name} 的嵌套超过了 {max_depth} 层的上限。'
alias_expansion_limit:
  en: '{file_name}: its aliases expand to more than {max_nodes:,} values or {max_depth} levels.'
  zh: '{file_name} 中的别名展开后超过了 {max_nodes:,} 个值或 {max_depth} 层的上限。'
line_context:
  en: '{file_name}, line {line_number}: {problem}'
  zh: '{file_name} 第 {line_number} 行：{problem}'
key_not_scalar:
  en: a key must be a string, not a list or a mapping.
  zh: 键必须是字符串，不能是列表或映射。
duplicate_key:
  en: duplicate key "{key}".
  zh: 键“{key}”重复。
duplicate_unnamed_key:
  en: duplicate key.
  zh: 键重复。
missing_space:
  en: '"{key}:" needs a space after it, and a comma or a new line before it.'
  zh: “{key}:”之后需要空格，之前需要逗号或换行。
truncated_secret:
  en: the value of "{key}" ends at a comma. Put it in quotes, or give the next key a value.
  zh: “{key}”的值在逗号处被截断。请加上引号，或为下一个键填写值。
invalid_period:
  en: should be a month like 2026-03, or a quarter or a week like 2026-Q1 or 2026-W09, not "{value}"
  zh: 应为月份（如 2026-03）、季度（如 2026-Q1）或周（如 2026-W09），而不是“{value}”
invalid_date_format:
  en: '"{date_format}" is not a valid date format. Use sas, excel, or a strftime format with a year and a month, such
    as "%y%m%d".'
  zh: “{date_format}”不是有效的日期格式。请使用 sas、excel，或包含年和月的 strftime 格式，例如“%y%m%d”。
invalid_email_address:
  en: should be one plain mail address, not {address}
  zh: 应为单个不带显示名的邮件地址，而不是 {address}
invalid_timezone:
  en: should be a zone like Europe/London or Asia/Shanghai, not "{name}"
  zh: 应为 Europe/London、Asia/Shanghai 这样的时区，而不是“{name}”
duplicate_label:
  en: has the label "{name}" more than once
  zh: 中的标签“{name}”重复
duplicate_variable:
  en: has the variable "{name}" more than once
  zh: 中的变量“{name}”重复
duplicate_threshold_entry:
  en: has the entry "{name}" more than once
  zh: 中的阈值设置“{name}”重复
duplicate_segment:
  en: has the segment "{name}" more than once
  zh: 中的分群列“{name}”重复
duplicate_variable_or_outcome:
  en: has the variable or outcome "{name}" more than once
  zh: 中的变量或表现标签“{name}”重复
duplicate_model:
  en: has the model "{name}" more than once
  zh: 中的模型“{name}”重复
duplicate_chat:
  en: has the chat "{name}" more than once
  zh: 中的群聊“{name}”重复
source_count:
  en: needs exactly one of table, query, query_file and file
  zh: 必须且只能设置 table、query、query_file、file 中的一项
outcome_column_required:
  en: needs either column or default_date
  zh: 必须且只能设置 column、default_date 中的一项
invalid_label_lists:
  en: needs bad and good together, and accepts bad, good and excluded only with column
  zh: 的 bad 与 good 必须同时设置，且 bad、good、excluded 只能与 column 一起使用
unmatched_without_source:
  en: 'has unmatched: {value}, which requires source'
  zh: '设置了 unmatched: {value}，因此必须设置 source'
gini_without_bads:
  en: needs gini and bads together
  zh: 的 gini 与 bads 必须同时设置
incomplete_period_range:
  en: needs both from and to
  zh: 的 from 与 to 必须同时设置
reversed_period_range:
  en: ends ({last}) before it starts ({first})
  zh: 的结束期间（{last}）早于开始期间（{first}）
cutoff_without_pass:
  en: needs cutoff and pass (above or below) together
  zh: 的 cutoff 与 pass（above 或 below）必须同时设置
risk_contradicts_pass:
  en: 'has pass: {direction}, which contradicts risk: {risk}'
  zh: '的 pass: {direction} 与 risk: {risk} 矛盾'
empty_threshold_entry:
  en: 'changes nothing: set preset, or watch, warning and critical'
  zh: 没有改变任何设置：请设置 preset，或 watch、warning 和 critical
preset_or_levels:
  en: takes either a preset or all of watch, warning and critical
  zh: 只能设置 preset，或同时设置 watch、warning 和 critical
threshold_order:
  en: needs 0 < watch <= warning <= critical, not {watch}, {warning}, {critical}
  zh: 必须满足 0 < watch <= warning <= critical，而不是 {watch}、{warning}、{critical}
model_setting_for_variable:
  en: can't set {keys} for one variable
  zh: 不能为单个变量设置 {keys}
replaces_itself:
  en: can't replace itself
  zh: 不能替代自身
only_context_variables:
  en: has only context variables, so nothing would set its status
  zh: 只有 role 为 context 的变量，因此无法确定状态
score_is_variable:
  en: lists "{column}" both as the score and as a variable
  zh: 将“{column}”同时列为评分和变量
outcomes_without_score:
  en: has outcomes, so it needs a score
  zh: 设置了 outcomes，因此必须设置 score
label_source_without_key:
  en: joins an outcome's source, so it needs a key
  zh: 需要关联表现标签的 source，因此必须设置 key
label_file_with_warehouse:
  en: is counted in a warehouse, so its labels must be there too, and not in a file
  zh: 在数据仓库中统计，因此其标签也必须在数据仓库中，不能是文件
weekly_outcomes:
  en: has outcomes, so its period must be month or quarter
  zh: 设置了 outcomes，因此 period 必须是 month 或 quarter
retired_before_live:
  en: needs retired.from ({retired}) to be later than live ({live})
  zh: 的 retired.from（{retired}）必须晚于 live（{live}）
host_or_connection:
  en: needs either host or connection
  zh: 必须且只能设置 host、connection 中的一项
unencrypted_password:
  en: 'has a password with security: none. Use starttls or tls, so that it is encrypted'
  zh: '在 security: none 下设置了密码。请使用 starttls 或 tls 以加密传输'
password_and_oauth:
  en: takes a password or OAuth2's settings, not both
  zh: 不能同时设置 password 和 OAuth2 参数
tenant_and_token_url:
  en: takes tenant_id or token_url, not both
  zh: 不能同时设置 tenant_id 和 token_url
warehouse_required:
  en: models[{index}] reads a table or a query, so it needs a warehouse URL
  zh: models[{index}] 读取表或查询，因此必须设置 warehouse 地址
email_required:
  en: models[{index}].to needs an email section
  zh: 设置 models[{index}].to 时必须有 email 配置
no_recipients:
  en: 'email has no recipients: add `to`'
  zh: email 没有收件人：请设置 to
unknown_chat_model:
  en: chat names the unknown model "{name}".{suggestion}
  zh: chat 中的模型“{name}”不存在。{suggestion}
unknown_model:
  en: The configuration has no model "{name}".{suggestion}
  zh: 配置中没有模型“{name}”。{suggestion}
retroactive_entry:
  en: the new thresholds entry from {first_period} applies to periods that were already evaluated, up to {last_period}.
    Set its `from` to {next_period} or later.
  zh: 自 {first_period} 起的新阈值设置覆盖了已评估的期间（至 {last_period}）。请将其 from 改为 {next_period} 或更晚。
initial_settings_edited:
  en: periods were already evaluated with {settings}. Restore those values, and add a thresholds entry from {next_period}
    or later, with approved_by and reason.
  zh: 已有期间按 {settings} 评估。请恢复原值，并新增一条自 {next_period} 或更晚生效的 thresholds 设置，填写 approved_by 和 reason。
entry_edited:
  en: the thresholds entry from {first_period} is recorded, and was edited. Restore it as {entry}, and add a thresholds
    entry from {next_period} or later, with approved_by and reason.
  zh: 自 {first_period} 起的阈值设置已入档，却被修改。请恢复为 {entry}，并新增一条自 {next_period} 或更晚生效的 thresholds 设置，填写 approved_by 和 reason。
entry_removed:
  en: the thresholds entry from {first_period} is recorded, and was removed. Restore it as {entry}, and add a thresholds
    entry from {next_period} or later, with approved_by and reason.
  zh: 自 {first_period} 起的阈值设置已入档，却被删除。请恢复为 {entry}，并新增一条自 {next_period} 或更晚生效的 thresholds 设置，填写 approved_by 和 reason。
