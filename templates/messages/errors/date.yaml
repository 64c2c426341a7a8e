format_mismatch:
  en: 'no value of column "{column}" in {source} can be parsed as a date with date_format: {date_format}.'
  zh: "{source} 的 {column} 列中没有取值符合日期格式 {date_format}。"
unparsable:
  en: 'no value of column "{column}" in {source} can be parsed as a date or a {frequency}, such as 2026-03-31 or {example}. For other formats, set `date_format` to a pattern such as "%y%m%d", or to sas or excel for serial numbers.'
  zh: "{source} 的 {column} 列中没有可识别的日期或期间（{frequency}），应形如 2026-03-31 或 {example}。其他格式请设置 date_format，例如“%y%m%d”，天数序号则设为 sas 或 excel。"
timezone_required:
  en: 'the timestamps in column "{column}" were recorded in another time zone, and in UTC most of them fall in another {frequency}. Set timezone to that zone, such as America/New_York, or to UTC to confirm it.'
  zh: "{column} 列中的时间属于其他时区，按 UTC 计算时大多会落入另一期（{frequency}）。请将 timezone 设为该时区，例如 America/New_York；如确为 UTC，请明确设置。"
inconsistent_order:
  en: 'the dates in column "{column}" are not all in one order of day, month and year. Set the model''s `date_order` to dmy, mdy or ymd.'
  zh: "{column} 列中各日期的年、月、日顺序不一致。请将该模型的 date_order 设为 dmy、mdy 或 ymd。"
ambiguous_order:
  en: 'the dates in column "{column}", such as "{example}", are valid in more than one order of day, month and year. Set the model''s `date_order` to dmy, mdy or ymd.'
  zh: "{column} 列中的日期（如“{example}”）无法确定年、月、日的顺序。请将该模型的 date_order 设为 dmy、mdy 或 ymd。"
unsupported_pandas_frequency:
  en: 'pandas periods with frequency "{frequency}" are not supported. Save the column as dates.'
  zh: "不支持频率为 {frequency} 的 pandas 期间。请将该列保存为日期。"
too_many_values:
  en: 'date column "{column}" exceeds the limit of {max_value_count:,} distinct values. Cast it to a date in a `query` source.'
  zh: "日期列 {column} 的取值超过 {max_value_count:,} 个的上限。请在 query 数据源中将其转换为日期。"
