corrupt:
  en: "can't read {path}: the file is corrupt, truncated or not a table."
  zh: "无法读取 {path}：文件已损坏、不完整或不是表格。"
invalid_encoding:
  en: "{file_name} has bytes that are invalid in the detected or configured encoding. Set `encoding`, for example to gbk or cp1252."
  zh: "{file_name} 中有不符合所检测或所配置编码的字节。请设置 encoding，例如 gbk 或 cp1252。"
os_error:
  en: "can't read {path}: {cause}."
  zh: "无法读取 {path}：“{cause}”。"
unknown_encoding:
  en: '`encoding` is "{encoding}", which is not an encoding name. Use one such as utf-8, utf-16, gbk or cp1252.'
  zh: "encoding 的值“{encoding}”不是有效的编码。可使用 utf-8、utf-16、gbk 或 cp1252 等。"
empty:
  en: "{file_name} is empty."
  zh: "{file_name} 是空的。"
field_count:
  en: "{file_name}, line {line_number}: {actual_count} fields, where the header has {expected_count}. Look for a truncated line, an error message or a note, a stray quote or an unquoted {delimiter}; or set `delimiter` or `header_row`."
  zh: "{file_name} 第 {line_number} 行有 {actual_count} 个字段，而表头有 {expected_count} 个。请检查是否有被截断的行、错误信息或备注、多余的引号或未加引号的 {delimiter}，或设置 delimiter 或 header_row。"
undetected_encoding:
  en: "the encoding of {file_name} can't be detected. If it is a text file, set `encoding`."
  zh: "无法检测 {file_name} 的编码。如果它是文本文件，请设置 encoding。"
workbook_too_large:
  en: "{file_name} exceeds the limit of {max_bytes:,} bytes for Excel. Save it as CSV."
  zh: "{file_name} 超过了 Excel 文件 {max_bytes:,} 字节的上限。请另存为 CSV。"
ambiguous_sheet:
  en: "{file_name} has a table on each of the sheets {sheet_names}. Set `sheet` to one of them."
  zh: "{file_name} 的多个工作表（{sheet_names}）中都有表格。请用 sheet 指定其中之一。"
sheet_not_found:
  en: '{file_name} has no sheet "{sheet_name}".{hint}'
  zh: "{file_name} 中没有工作表“{sheet_name}”。{hint}"
invalid_workbook:
  en: "can't read {file_name} as a workbook: {cause}."
  zh: "无法将 {file_name} 作为工作簿读取：“{cause}”。"
is_database:
  en: "{file_name} is a database. Set `warehouse` to its URL, and use `table` instead of `file`."
  zh: "{file_name} 是数据库文件。请将 warehouse 设为其地址，并用 table 代替 file。"
not_found:
  en: "no file matches {pattern}."
  zh: "找不到文件 {pattern}。"
transactional_table:
  en: "{directory} is a table in {table_format} format, so a glob would also count replaced rows. Read it through a warehouse, or export it to another directory."
  zh: "{directory} 是 {table_format} 格式的表，用通配符读取会把已被替换的行也计算在内。请通过数据仓库读取，或将其导出到其他目录。"
empty_header_row:
  en: "{file_name}: header_row is {header_row}, but that row is empty."
  zh: "{file_name} 的 header_row 为 {header_row}，但该行是空的。"
ambiguous_header_row:
  en: "{file_name}: row {second_row} has text in every numeric column, so the header may have two rows. Set header_row (--header-row) to {second_row} if it holds the column names, or to {first_row} if it is data."
  zh: "{file_name} 第 {second_row} 行在所有数值列中都是文字，表头可能有两行。若该行是列名，请将 header_row（--header-row）设为 {second_row}；若是数据，请设为 {first_row}。"
ambiguous_decimal_separator:
  en: '{file_name}: column "{column}" has numbers such as 1{separator}234, in which "{separator}" may be the thousands or the decimal separator. Set decimal to "." or ",".'
  zh: "{file_name} 的 {column} 列中有形如 1{separator}234 的数字，无法判断是千位分隔符还是小数点。请将 decimal 设为“.”或“,”。"
unclosed_quote:
  en: "{file_name}, line {line_number}: a quoted field is not closed. Remove the stray quote, or export the file with its quotes escaped."
  zh: "{file_name} 第 {line_number} 行的引号没有闭合。请删除多余的引号，或在导出时对引号进行转义。"
quote_merges_rows:
  en: "{file_name}, line {first_line}: a quoted field runs to line {last_line} and would merge rows. Remove the stray quote, or export the file with its quotes escaped."
  zh: "{file_name} 第 {first_line} 行的引号到第 {last_line} 行才闭合，会把多行合并为一个字段。请删除多余的引号，或在导出时对引号进行转义。"
cport:
  en: "{file_name} was written by PROC CPORT, which only SAS can read. Export it with the XPORT engine, or use the sas7bdat file."
  zh: "{file_name} 由 PROC CPORT 生成，只有 SAS 能读取。请用 XPORT 引擎导出，或使用 sas7bdat 文件。"
multiple_data_sets:
  en: "{file_name} contains several data sets. Export each to a separate file."
  zh: "{file_name} 中有多个数据集。请将每个数据集分别导出为单独的文件。"
ods_merged_cells:
  en: "{file_name} has merged cells, which can't be read from ODS. Save it as XLSX."
  zh: "{file_name} 含有合并单元格，无法从 ODS 文件中读取。请另存为 XLSX。"
sparse_sheet:
  en: '{file_name}: sheet "{sheet_name}" extends to {last_cell}, which exceeds the limit of {max_cell_count:,} cells for a sheet that is less than {min_fill_ratio:.0%} filled. Delete the cells outside the table, or save it as CSV.'
  zh: "{file_name} 的工作表“{sheet_name}”延伸到 {last_cell}，超过了填充率低于 {min_fill_ratio:.0%} 的工作表 {max_cell_count:,} 个单元格的上限。请删除表格之外的单元格，或另存为 CSV。"
zip_multiple_tables:
  en: "{file_name} contains several tables: {table_names}. Extract it, and set `file` to the extracted path or a glob."
  zh: "{file_name} 中有多个表格：{table_names}。请先解压，再将 file 设为解压后的路径或通配符。"
zip_no_table:
  en: "{file_name} contains no CSV, TSV or TXT table. Extract it, and set `file` to the extracted path or a glob."
  zh: "{file_name} 中没有 CSV、TSV 或 TXT 表格。请先解压，再将 file 设为解压后的路径或通配符。"
zip_unsupported_compression:
  en: "{file_name} uses an unsupported compression method, such as Deflate64. Extract it, and set `file` to the extracted path or a glob."
  zh: "{file_name} 使用了不支持的压缩方法（如 Deflate64）。请先解压，再将 file 设为解压后的路径或通配符。"
zip_encrypted:
  en: "{file_name} is password-protected. Extract it, and set `file` to the extracted path or a glob."
  zh: "{file_name} 设有密码。请先解压，再将 file 设为解压后的路径或通配符。"
