unknown_option:
  en: 'psi_from_counts has no option "{option}".'
  zh: "psi_from_counts 没有“{option}”选项。"
length_mismatch:
  en: "There are {expected_length} expected counts, {actual_length} actual counts and {label_count} labels. They must have the same length."
  zh: "expected 有 {expected_length} 项，actual 有 {actual_length} 项，labels 有 {label_count} 项，三者长度必须相同。"
zero_expected_counts:
  en: "The expected counts have no rows. At least one count must be greater than 0."
  zh: "expected 中没有记录，至少要有一项大于 0。"
invalid_counts:
  en: "The {parameter} counts must be non-negative whole numbers of rows. Multiply shares by the sample size."
  zh: "{parameter} 必须是非负整数的记录数。如为占比，请乘以样本量。"
date_column:
  en: "it holds dates"
  zh: "该列是日期"
identifier_column:
  en: "it looks like an identifier"
  zh: "该列看起来是标识符"
no_comparable_columns:
  en: "The frame has only dates and identifiers. To compare such a column, list it in variables."
  zh: "数据中只有日期和标识符。如需比较这类列，请在 variables 中列出。"
skipped_variable:
  en: "{variable} is left out: {reason}. To compare it, list it in variables."
  zh: "{variable} 已被跳过：{reason}。如需比较，请在 variables 中列出。"
unknown_variable:
  en: 'The baseline has no variable "{variable}".{suggestion}'
  zh: "基准中没有变量“{variable}”。{suggestion}"
no_shared_columns:
  en: "{expected_path} and {actual_path} share no column name."
  zh: "{expected_path} 与 {actual_path} 没有同名的列。"
empty_expected_sample:
  en: "The expected sample has no rows."
  zh: "预期样本中没有记录。"
no_comparable_shared_columns:
  en: "{expected_path} and {actual_path} share only dates and identifiers."
  zh: "{expected_path} 与 {actual_path} 的同名列只有日期和标识符。"
invalid_variable_count:
  en: "There are {variable_count:,} variables; the limit is 1 to {limit:,}. List the columns to compare in variables."
  zh: "共有 {variable_count:,} 个变量，允许的范围是 1 至 {limit:,} 个。请在 variables 中列出要比较的列。"
unknown_thresholds:
  en: 'thresholds should be one of {presets}, not "{value}".'
  zh: "thresholds 应为 {presets} 之一，而不是“{value}”。"
unsupported_frame:
  en: "Expected a DataFrame, an Arrow table or stream, or a dict of columns, not {type_name}."
  zh: "应传入 DataFrame、Arrow 表或流，或由各列组成的 dict，而不是 {type_name}。"
column_length_mismatch:
  en: "The columns differ in length, from {min_length:,} to {max_length:,} rows."
  zh: "各列长度不一致，从 {min_length:,} 行到 {max_length:,} 行不等。"
