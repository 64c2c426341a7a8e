# Each entry is an error's text in every language. Its code is `<file name>.<key>`, and never changes.
text:
  en: "{text}"
  zh: "“{text}”"
context:
  en: "{context}: {cause}"
  zh: "{context}：{cause}"
sequence:
  en: "{first} {rest}"
  zh: "{first}{rest}"
lines:
  en: "{first}\n{rest}"
  zh: "{first}\n{rest}"
suggestion:
  en: ' Did you mean "{name}"?'
  zh: "是否应为“{name}”？"
internal_error:
  en: "Unexpected {error_type}. This is a fault in psi-monitor: set PSI_MONITOR_DEBUG=1 to print the traceback."
  zh: "出现意外错误（{error_type}）。这是 psi-monitor 自身的缺陷：设置 PSI_MONITOR_DEBUG=1 可输出调用栈。"
