multiple_matches:
  en: "{row_count:,} rows have more than one label in {column}. If there is one label for each period, set period_column in the outcome's source."
  zh: "有 {row_count:,} 条记录在 {column} 中对应多个标签。如果每期各有一个标签，请为其数据源设置 period_column。"
not_binary:
  en: "{column} is neither 0 nor 1 in {row_count:,} rows. List its values in the outcome's bad, good and excluded."
  zh: "有 {row_count:,} 条记录的 {column} 既不是 0 也不是 1。请列出其 bad、good 和 excluded 取值。"
not_binary_with_example:
  en: "{column} is neither 0 nor 1 in {row_count:,} rows, such as \"{label}\". List its values in the outcome's bad, good and excluded."
  zh: "有 {row_count:,} 条记录的 {column} 既不是 0 也不是 1，例如“{label}”。请列出其 bad、good 和 excluded 取值。"
too_many_labels:
  en: 'label column "{column}" has more than {limit:,} distinct labels, the limit. Map them to fewer labels in a query source.'
  zh: "标签列“{column}”的标签超过 {limit:,} 种的上限。请在 query 数据源中将其归并。"
file_source:
  en: "the scored rows are in a warehouse, so the outcome's source must be a table or a query, not a file."
  zh: "评分记录在数据仓库中，因此标签的数据源必须是 table 或 query，而不能是文件。"
