# Frozen: this file translates only the failure causes that older releases stored as English text without a code.
# Add or reword a cause in errors/<topic>.yaml instead.
# Each sentence on the left is shown as on the right, and the first match wins.
# {said} is another program's own words, to the end of the text. {inner} is looked up here in turn.
"the warehouse said: {said}": "数据仓库返回：“{said}”"
"the warehouse did not answer: {said}": "数据仓库没有响应：“{said}”"
"can't connect to the warehouse: no answer within query_timeout, {n} seconds.": "无法连接数据仓库：{n} 秒（query_timeout）内没有响应。"
"can't connect to the warehouse: {said}": "无法连接数据仓库：“{said}”"
"a query ran past query_timeout, {n} seconds.": "查询超过了 {n} 秒的时限（query_timeout）。"
"the warehouse file {path} does not exist.": "数据仓库文件 {path} 不存在。"
"No driver for {name} ({why}).": "没有安装 {name} 的驱动（“{why}”）。"
"The {name} URL is not valid: {said}": "{name} 的连接地址无效：“{said}”"
"where: give one condition, not several statements.": "where 只能是一个条件，不能是多条语句。"
"where: {error} on the file's values.": "where 在处理文件中的取值时出错（{error}）。"
"where: the dates in {name} are not written as 2025-01-31, so they would be compared as text.": "where 中 {name} 的日期不是 2025-01-31 这种写法，会被当作文本比较。"
"Read them with strptime, as in strptime({name}, '%d.%m.%Y').": "请用 strptime 读取，例如 strptime({name}, '%d.%m.%Y')。"
"where: {said}": "where 条件有误：“{said}”"
Try TRY_CAST.: 可改用 TRY_CAST。

'{owner} has no column "{name}".': "{owner} 中没有“{name}”列。"
'Did you mean "{name}"?': "是否应为“{name}”？"
'{owner} has {n} columns named "{name}".': "{owner} 中有 {n} 列都名为“{name}”。"
Rename all but one.: 请只保留一列使用该名称。
"the segment {name} has more than {n} distinct values, the limit.": "分群列 {name} 的取值超过 {n} 个的上限。"
"it has more than {n} distinct values, the limit.": "其取值超过 {n} 个的上限。"
"{name} has more than {n} distinct values, the limit.": "{name} 的取值超过 {n} 个的上限。"
If it is an identifier, leave it out.: 如果它是标识符，请不要监控。
Cast it to a date in a query source.: 请在查询中将其转换为日期。
"{name} holds values that are neither numbers nor text.": "{name} 的取值既不是数字也不是文本。"
"values of type {kind} can't be binned.": "{kind} 类型的取值无法分箱。"
"{name} is described as a 4-byte float, but holds doubles.": "{name} 被标为单精度浮点数，实际却是双精度。"
"{name}: the warehouse puts some rows in another period than their dates say.": "{name}：数据仓库把部分记录归入了与其日期不符的期间。"
"{name}: the warehouse's rows in each period are not those that it gave.": "{name}：数据仓库统计的各期记录数与其返回的记录不符。"
"{name}: the warehouse counts other rows than it gave.": "{name}：数据仓库统计的记录与其返回的记录不符。"
"{name}: the warehouse counts {some} rows in the bin {bin}, but the rows that it gave have {other}.": "{name}：数据仓库在分箱 {bin} 中统计出 {some} 条记录，而其返回的记录中为 {other} 条。"
"can't keep the rows in {path}: {why}.": "无法在 {path} 中暂存记录（“{why}”）。"
Set TMPDIR to a folder with room.: 请将 TMPDIR 设为空间充足的目录。
'There is no dialect "{name}".': "不存在名为“{name}”的 dialect。"
"Known: {names}.": "可用的有：{names}。"
a segment column gained values while it was counted.: 统计期间，某个分群列出现了新的取值。
"the bins of {name} hold {some} rows for {period}, but it had {all}.": "{period} 共有 {all} 条记录，而 {name} 的各分箱合计 {some} 条。"
"The table was probably being loaded: run again when the load has finished.": 数据表可能正在加载，请在加载完成后重新运行。

"no value of {name} in {owner} reads as a date with date_format: {format}.": "{owner} 的 {name} 中没有取值符合日期格式 {format}。"
"no value of {name} in {owner} reads as a date or a {_}, such as {day} or {period}.": "{owner} 的 {name} 中没有可识别的日期，应形如 {day} 或 {period}。"
'For other spellings, set date_format, as in "{format}", or to sas or excel for day numbers.': "其他写法请设置 date_format，例如“{format}”，天数序号则设为 sas 或 excel。"
"the times in {name} were stamped in another zone, and in UTC most of them fall in another {_}.": "{name} 中的时间属于其他时区，按 UTC 计算时大多会落入另一期。"
"Set timezone to that zone, such as {zone}, or to UTC if that is meant.": "请将 timezone 设为该时区，例如 {zone}；如确为 UTC，请明确设置。"
'the dates in {name}, such as "{text}", {_} of day, month and year.': "{name} 中的日期（如“{text}”）无法确定年、月、日的顺序。"
Set the model's date_order to dmy, mdy or ymd.: 请将该模型的 date_order 设为 dmy、mdy 或 ymd。

"no file matches {path}.": "找不到文件 {path}。"
"can't read {name} as a workbook: {said}": "无法将 {name} 作为工作簿读取：“{said}”"
"can't read {path}: it is damaged, cut short or not a table.": "无法读取 {path}：文件已损坏、不完整或不是表格。"
"can't read {path}: it is not UTF-8.": "无法读取 {path}：不是 UTF-8 编码。"
"can't read {path}: {said}": "无法读取 {path}：“{said}”"
"{name} is not a text table, or its encoding is unusual.": "{name} 不是文本表格，或其编码不常见。"
"{name} is not all in one encoding.": "{name} 混用了多种编码。"
Set encoding.: 请设置 encoding。
Set encoding, as in gbk or cp1252.: 请设置 encoding，例如 gbk 或 cp1252。
'"{name}" is not an encoding.': "“{name}”不是有效的编码。"
Try utf-8, utf-16, gbk or cp1252.: 可尝试 utf-8、utf-16、gbk 或 cp1252。
"{name} is a database.": "{name} 是数据库文件。"
Give its URL as the warehouse, and name a table.: 请将其地址设为 warehouse，并指定表名。
"{name} is past the limit of {n} bytes for Excel.": "{name} 超过了 Excel 文件 {n} 字节的上限。"
Save it as CSV.: 请另存为 CSV。
"{name} holds several tables: {names}.": "{name} 中有多个表格：{names}。"
"{name} holds no CSV, TSV or TXT table.": "{name} 中没有 CSV、TSV 或 TXT 表格。"
"{name} has a password.": "{name} 设有密码。"
"{name} is packed by a method that can't be read, such as Deflate64.": "{name} 使用了无法读取的压缩方法（如 Deflate64）。"
Unpack it, and name the file or a glob.: 请先解压，再指定文件名或通配符。
"{name} holds several data sets.": "{name} 中有多个数据集。"
Export each to a file of its own.: 请将每个数据集分别导出为单独的文件。
"{name} was made by PROC CPORT, which only SAS reads.": "{name} 由 PROC CPORT 生成，只有 SAS 能读取。"
Export it with the XPORT engine, or give the sas7bdat file.: 请用 XPORT 引擎导出，或提供 sas7bdat 文件。
"the text in {name} is not in the encoding that was expected.": "{name} 中的文本与预期的编码不符。"
"pandas' periods of frequency {unit} can't be read.": "无法读取频率为 {unit} 的 pandas 期间。"
Save them as dates.: 请将其保存为日期。
"{name} is empty.": "{name} 是空的。"
"{name} has a table on each of {sheets}.": "{name} 的多个工作表（{sheets}）中都有表格。"
Set sheet to one of them.: 请用 sheet 指定其中之一。
'{name} has no sheet "{sheet}".': "{name} 中没有工作表“{sheet}”。"
"{name}, line {line}: {some} fields, where the header has {all}.": "{name} 第 {line} 行有 {some} 个字段，而表头有 {all} 个。"
"Look for a truncated line, an error message or a note, a stray quote or an unquoted {mark}; or set delimiter or header_row.": "请检查是否有被截断的行、错误信息或备注、多余的引号或未加引号的 {mark}，或设置 delimiter 或 header_row。"
# Stored failures may have the next two sentences.
"{name}, row {row}: {some} fields, where the header has {all}.": "{name} 第 {row} 行有 {some} 个字段，而表头有 {all} 个。"
"Look for a cut-off line, a stray quote or an unquoted {mark}; or set delimiter.": "请检查是否有被截断的行、多余的引号或未加引号的 {mark}，或设置 delimiter。"
"{name}, line {line}: a quoted field is not closed.": "{name} 第 {line} 行的引号没有闭合。"
"{name}, line {line}: a quoted field runs to line {last} and would merge rows.": "{name} 第 {line} 行的引号到第 {last} 行才闭合，会把多行合并为一个字段。"
Remove the stray quote, or export the file with its quotes escaped.: 请删除多余的引号，或在导出时对引号进行转义。
"{name}: header_row is {row}, but that row is empty.": "{name} 的 header_row 为 {row}，但该行是空的。"
"{name}: row {row} has text in every numeric column, so the header may have two rows.": "{name} 第 {row} 行在所有数值列中都是文字，表头可能有两行。"
"Set header_row (--header-row) to {second} if it holds the column names, or to {first} if it is data.": "若该行是列名，请将 header_row（--header-row）设为 {second}；若是数据，请设为 {first}。"
'{name}: sheet "{sheet}" extends to {cell}, past the limit of {n} cells for a sheet that is under {share} filled.': "{name} 的工作表“{sheet}”延伸到 {cell}，超过了填充率低于 {share} 的工作表 {n} 个单元格的上限。"
"{name} has merged cells, which can't be read from ODS.": "{name} 含有合并单元格，无法从 ODS 文件中读取。"
Save it as XLSX.: 请另存为 XLSX。
Delete the cells outside the table, or save it as CSV.: 请删除表格之外的单元格，或另存为 CSV。
"{name} is a table in {format} format, so a glob would also count replaced rows.": "{name} 是 {format} 格式的表，用通配符读取会把已被替换的行也计算在内。"
Read it through a warehouse, or export it to another directory.: 请通过数据仓库读取，或将其导出到其他目录。
"{owner}: {name} has numbers like {number}, which may be a thousand or about one.": "{owner} 的 {name} 中有形如 {number} 的数字，无法判断是千位分隔符还是小数点。"
'Set decimal to "." or ",".': 请将 decimal 设为“.”或“,”。

"the source has no rows for this {_}.": 数据源中没有本期的记录。
the readiness query says that the data is not complete.: 就绪查询表明数据尚不完整。
"the {_} has {some} rows, under ready.min_rows ({least}).": "本期只有 {some} 条记录，少于 ready.min_rows（{least}）。"
ready.query gave a value that means neither yes nor no.: ready.query 返回的值既不表示是，也不表示否。
"Make it return true or false, or a count, as in {example}.": "请让它返回真、假或记录数，例如 {example}。"
its task ended without a result.: 任务结束时没有产生结果。
"unexpected {error} while counting.": "统计时出现意外错误（{error}）。"
"unexpected {error}.": "出现意外错误（{error}）。"
"no baseline covers this {_}.": 没有适用于本期的基准。
"none of its variables is in this {_}'s baseline.": 本期的基准中没有该模型的任何变量。
it is not in the baseline.: 尚未冻结到基准中。
"{name} is not in the baseline.": "{name} 尚未冻结到基准中。"
Run `psi-monitor freeze`.: 请运行 psi-monitor freeze。

"the source changed from {before} to {after} rows while it was read.": "读取期间，数据源的记录数由 {before} 变为 {after}。"
its rows are no longer in the source.: 数据源中已没有该批次的记录。
"{name} has more than {n} different labels.": "{name} 的标签超过 {n} 种。"
"{name} is not a number from 0 to 1 in some labelled rows.": "部分有标签记录的 {name} 不在 0 到 1 之间。"
Store a PD of 12% as 0.12.: 12% 的违约概率应存为 0.12。
"{n} rows have more than one label in {name}.": "有 {n} 条记录在 {name} 中对应多个标签。"
If there is one for each month, give its source a period_column.: 如果每期各有一个标签，请为其数据源设置 period_column。
'{name} is neither 0 nor 1 in {n} rows, such as "{label}".': "有 {n} 条记录的 {name} 既不是 0 也不是 1，例如“{label}”。"
"{name} is neither 0 nor 1 in {n} rows.": "有 {n} 条记录的 {name} 既不是 0 也不是 1。"
List its bad, good and excluded values.: 请列出其 bad、good 和 excluded 取值。
the rows are in a warehouse, so their labels must be there too, and not in a file.: 记录在数据仓库中，其标签也必须在仓库中，而不能在文件里。

'thresholds name the unknown variable "{name}".': "阈值设置中的变量“{name}”不存在。"
"{_} were already judged with {settings}.": "已有期间按 {settings} 评估。"
"the thresholds entry from {period} is recorded, and was {_}.": "自 {period} 起的阈值设置已入档，却被修改或删除。"
"Put that back, and add a thresholds entry from {period} or later, with approved_by and reason.": "请恢复原设置，并新增一条自 {period} 或更晚生效的阈值设置，注明 approved_by 和 reason。"
"Put it back as {entry}, and add a thresholds entry from {period} or later, with approved_by and reason.": "请恢复为 {entry}，并新增一条自 {period} 或更晚生效的阈值设置，注明 approved_by 和 reason。"
"the new thresholds entry from {period} reaches back over {_} already judged, up to {last}.": "自 {period} 起的新阈值设置追溯到了已评估的期间（截至 {last}）。"
"Date it {period} or later.": "请将生效时间改为 {period} 或更晚。"
"it was frozen with period: {calendar}, and its history can't hold two calendars.": "该模型冻结时的 period 为 {calendar}，其历史记录不能混用两种周期。"
Put that back.: 请恢复原设置。
"To monitor it by {_}, add it under a new name that `replaces` this one.": 如需更换周期，请以新名称添加模型，并用 replaces 指向本模型。

"The configuration uses {name}, but that environment variable is not set.": "配置中使用了 {name}，但该环境变量未设置。"
'"{name}" is an Airflow Connection.': "“{name}”是 Airflow 连接。"
"Outside a DAG, set {variable} to its URI.": "在 DAG 之外运行时，请将 {variable} 设为其地址。"
'The Airflow Connection "{name}" is not a valid URI.': "Airflow 连接“{name}”的地址无效。"
An Airflow Connection is named by its id, not a URL.: Airflow 连接应填写其名称，而不是地址。
"A database URL is not of the form {form}.": "数据库地址应形如 {form}。"
A database URL has an @ in its password.: 数据库地址的密码中含有 @。
"Write it as %40, or as {form} inside the URL.": "请写作 %40，或在地址中使用 {form}。"

"{name}: {inner}": "{name}：{inner}"
