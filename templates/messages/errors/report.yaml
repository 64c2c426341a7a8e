# Errors in templates, message files, report pages, the committee report and workbooks.
templates_not_directory:
  en: "templates: {path} is not a directory."
  zh: "templates：{path} 不是目录。"
template_syntax:
  en: "{path}, line {line}: {cause}"
  zh: "{path} 第 {line} 行：“{cause}”"
render_failed:
  en: "Rendering {subject} failed: {cause}"
  zh: "渲染失败（{subject}）：“{cause}”"
template_subject:
  en: "the template {template}"
  zh: "模板 {template}"
message_subject:
  en: "the notification"
  zh: "通知"
summary_subject:
  en: "the summary of {model}"
  zh: "{model} 的摘要"
invalid_message_file:
  en: "{path} must be a UTF-8 YAML mapping of message keys to texts, such as `stable: Stable`."
  zh: "{path} 须为 UTF-8 编码的 YAML 文件，每行一个消息键及其文本，例如 `stable: 稳定`。"
invalid_message:
  en: 'The message "{key}" is missing, or has an invalid placeholder: {cause}.'
  zh: "消息“{key}”不存在，或含有无效的占位符：“{cause}”。"

notes_invalid_file:
  en: "--notes: {path} must be a text file of at most {max_bytes:,} bytes."
  zh: "--notes：{path} 须为不超过 {max_bytes:,} 字节的文本文件。"
notes_not_text:
  en: "{file_name} is not text. Save the notes as plain text or Markdown."
  zh: "{file_name} 不是文本文件。请将说明保存为纯文本或 Markdown。"
notes_html_too_large:
  en: "{file_name} renders to more than {max_bytes:,} bytes of HTML, the limit. Shorten its tables or its repeated links."
  zh: "{file_name} 渲染后的 HTML 超过 {max_bytes:,} 字节的上限。请缩减其中的表格或重复链接。"
pdf_library_missing:
  en: >-
    PDF output requires WeasyPrint and the Pango library. Run pip install "psi-monitor[pdf]", and install Pango
    (on Debian, libpangoft2-1.0-0 and libharfbuzz-subset0). Or print the HTML report from a browser.
  zh: '生成 PDF 需要 WeasyPrint 和 Pango 库。请运行 pip install "psi-monitor[pdf]" 并安装 Pango（Debian 上为 libpangoft2-1.0-0 和 libharfbuzz-subset0），或用浏览器打印 HTML 报告。'
too_many_sheet_rows:
  en: "The result has {row_count:,} rows, but a worksheet holds at most {max_rows:,}. Add filters, or use CSV."
  zh: "结果有 {row_count:,} 行，而一个工作表最多容纳 {max_rows:,} 行。请添加筛选条件，或改用 CSV。"

write_failed:
  en: "Can't write the report to {path}: {cause}."
  zh: "无法将报告写入 {path}：“{cause}”。"
stale_pages_failed:
  en: "The pages of {period} could not be written ({error_type}). Run `psi-monitor audit --period {period}` to verify its records."
  zh: "无法生成 {period} 的页面（{error_type}）。请运行 `psi-monitor audit --period {period}` 核验该期记录。"
no_results:
  en: "The history has no results. Run `psi-monitor run`."
  zh: "历史库中没有结果。请运行 `psi-monitor run`。"
no_results_for_period:
  en: "The history has no results for {period}. Run `psi-monitor run`."
  zh: "历史库中没有 {period} 的结果。请运行 `psi-monitor run`。"
no_results_in_range:
  en: "The history has no results from {first_period} to {last_period}."
  zh: "历史库中没有 {first_period} 至 {last_period} 的结果。"
no_monitored_models:
  en: "No model was monitored in {period}."
  zh: "{period} 没有受监控的模型。"
committee_options_require_from:
  en: "--to, --format, --notes and --out apply to the committee report, which requires --from."
  zh: "--to、--format、--notes 和 --out 仅用于委员会报告，须同时提供 --from。"
page_options_conflict_with_from:
  en: "--from selects the committee report, which accepts neither --period nor --eml."
  zh: "--from 用于生成委员会报告，不能与 --period 或 --eml 同时使用。"
format_conflicts_with_suffix:
  en: "The suffix of --out {file_name} does not match --format {file_format}."
  zh: "--out {file_name} 的扩展名与 --format {file_format} 不符。"
