unknown_dialect:
  en: 'There is no dialect "{name}".{hint} Set `dialect` to one of: {dialects}.'
  zh: "不存在名为“{name}”的 dialect。{hint}可用的有：{dialects}。"
file_not_found:
  en: "the warehouse file {path} does not exist."
  zh: "数据仓库文件 {path} 不存在。"
connection_timeout:
  en: "can't connect to the warehouse: no response within query_timeout, {timeout_seconds} seconds."
  zh: "无法连接数据仓库：{timeout_seconds} 秒（query_timeout）内没有响应。"
connection_failed:
  en: "can't connect to the warehouse: {cause}"
  zh: "无法连接数据仓库：“{cause}”"
query_timeout:
  en: "a warehouse query exceeded query_timeout, {timeout_seconds} seconds."
  zh: "数据仓库查询超过了 {timeout_seconds} 秒的时限（query_timeout）。"
session_failed:
  en: "the warehouse session failed: {cause}"
  zh: "数据仓库会话失败：“{cause}”"
query_failed:
  en: "a warehouse query failed: {cause}"
  zh: "数据仓库查询失败：“{cause}”"
