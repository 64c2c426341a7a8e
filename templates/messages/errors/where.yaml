invalid_condition:
  en: "where: {cause}"
  zh: "where 条件有误：“{cause}”"
multiple_statements:
  en: "where: expected one condition, but found several SQL statements."
  zh: "where 只能是一个条件，不能是多条 SQL 语句。"
invalid_value:
  en: "where: DuckDB raised {error_type} on the file's values. Compare each column with one type, or convert it with TRY_CAST."
  zh: "where：DuckDB 处理文件中的取值时出错（{error_type}）。每列只能与一种类型比较，否则请用 TRY_CAST 转换。"
ambiguous_type:
  en: "where: the values in {columns} have mixed types, and the result depends on which type is used. Write CAST({column} AS DOUBLE) for numbers, TRY_CAST({column} AS DATE) for dates, or CAST({column} AS VARCHAR) for text."
  zh: "where：{columns} 的取值混有多种类型，筛选结果取决于按哪种类型处理。数字请写 CAST({column} AS DOUBLE)，日期请写 TRY_CAST({column} AS DATE)，文本请写 CAST({column} AS VARCHAR)。"
non_iso_dates:
  en: "where: the dates in {column} are not in ISO format (2025-01-31), so they would be compared as text. Parse them with strptime, as in strptime({column}, '%d.%m.%Y')."
  zh: "where：{column} 中的日期不是 ISO 格式（2025-01-31），会被当作文本比较。请用 strptime 解析，例如 strptime({column}, '%d.%m.%Y')。"
