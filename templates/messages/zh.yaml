# 报告和邮件的措辞。花括号中的名称会被替换。
html_language: zh-Hans
month_names: 1 2 3 4 5 6 7 8 9 10 11 12
month: "{year}年{name}月"
month_short: "{year}年{name}月"
quarter: "{year}年第{number}季度"
quarter_short: "{year}年{number}季度"
week: "{year}年第{number}周"
week_short: "{year}年{number}周"
units_month: 月|个月|月|本月
units_quarter: 季度|个季度|季度|本季度
units_week: 周|周|周|本周
month_range: "{first}至{last}"
day: "{name}月{day}日"
both: "{some} 和 {last}"
list_separator: 、
clause_separator: ；
sentence_separator: ""
sentence: "{text}。"
labelled: "{label}：{text}"

stable: 稳定
inconclusive: 无法判定
watch: 轻度预警
warning: 中度预警
critical: 严重预警
no_data: 无数据
failed: 计算失败
not_run: 未运行
pending: 尚未到期
not_monitored: 未监控
pooled: 合并
context: 仅供参考
retired: 已退役
removed: 已移除
provisional: 暂定
provisional_month: "{month}（暂定）"
cell_stable: 稳定
cell_inconclusive: 无法判定
cell_watch: 轻度
cell_warning: 中度
cell_critical: 严重
cell_no_data: 无数据
cell_failed: 失败
cell_not_run: 未运行
cell_absent: ·
cell_context: 参考
cell_retired: 退役
word_stable: 稳定
word_inconclusive: 无法判定
word_watch: 轻度预警
word_warning: 中度预警
word_critical: 严重预警
word_no_data: 无数据
word_failed: 计算失败
word_context: 仅供参考
word_retired: 已退役
word_removed: 已移除

action: 建议措施
action_inconclusive: "可考虑减少分箱、合并期间或扩大开发样本。"
action_watch: 排查客群结构与宏观经济的变化。
action_warning: 准备重新校准或局部重训模型。
action_critical: 评估是否重新开发模型，或立即干预。
action_no_data: "查明数据缺失的原因，然后重新运行本期监控。"
action_failed: "排除故障原因，然后重新运行本期监控。"
action_feed: 请与数据负责人核查数据源，修复后重新运行本期监控。
action_load: 请核查数据源：确认当期数据是否完整且仅加载一次，否则修复后重新运行。
action_codes: 请核查数据源是否出现新的取值；如属实，请确认模型对其如何评分。
action_labels: 请核查标签数据，待标签到齐后重新运行本期监控。
action_mix: 请确认业务结构的变化是否符合预期。
action_calibration: 请重新校准模型，并复核以其为依据的切分点与定价。
action_then: "如数据无误而漂移依旧：{action}"
action_while_it_holds: 模型表现目前稳定，也可考虑批准有期限的例外。
action_accepted: 已批准的例外有效期间，无需处置。

alarm_missing_rate: 缺失率
alarm_unseen: 新取值
alarm_psi_present: 非缺失值 PSI
alarm_pass_rate: 通过率
alarm_undated: 无日期记录
alarm_volume: 样本量
alarm_volume_trend: 样本量趋势
alarm_tail: 极端值
alarm_vanished: 取值消失
alarm_repeat: 数据与往期相同
alarm_doubled: 记录重复加载
alarm_duplicates: 主键重复
alarm_cut_short: 数据提前中断
alarm_gini: 基尼系数下降
alarm_mix: 基尼系数随客群结构下降
alarm_too_many: 坏样本多于预期
alarm_too_few: 坏样本远少于预期
alarm_band: 个别分数段坏样本偏多
alarm_coverage: 标签缺失
alarm_recounted: 已重新统计
alarm_new_segment: 新分群
alarm_inconclusive_3_months: 连续三个月无法判定
alarm_repeat_failed: 重新运行失败
alarm_skipped: "此前期间未运行"

bin_missing: 缺失
bin_unseen: 新取值
bin_rare: 低频类别
bin_special: "特殊值 {code}"
range_open_open: 全部取值
range_open_under: "小于 {high}"
range_open_to: "{high} 及以下"
range_from_open: "{low} 及以上"
range_over_open: "大于 {low}"
range_from_under: "{low} 至 {high}（不含）"
range_from_to: "{low} 至 {high}"
range_over_under: "{low}（不含）至 {high}（不含）"
range_over_to: "{low}（不含）至 {high}"
segment_name: "{column} = {value}"
in_segment: "{variable}（{segment}）"
whole_model: 模型整体
points: "{count} 分"
named_values: "（{values}）"

lead_stable: 客群分布的变化未达到阈值。
question_data: 数据是否可靠？
question_population: 客群是否变化？
question_performance: 模型是否仍然有效？
answer_sound: 各项数据检查均未触发预警。
answer_unknown: 未能完整计算，因此无法判断。
answer_no_outcomes: 该模型未配置表现标签，因此无法判断。
lead_inconclusive: 样本量过少，无法区分漂移与随机波动。
lead_not_run: "该模型{this}尚未运行。"
lead_retired: 该模型已退役，仅继续评估其最后几个批次的表现。
scores_fell: "平均评分下降 {points}"
scores_rose: "平均评分上升 {points}"
in_all: "整体而言，{text}"
mean_fell: "平均评分由 {then} 降至 {now}"
mean_rose: "平均评分由 {then} 升至 {now}"
and_pass_rate: "，通过率由 {then} 变为 {now}"
and_pass_rate_fell: "，通过率由 {then} 降至 {now}"
and_pass_rate_rose: "，通过率由 {then} 升至 {now}"
says_pass_rate: "通过率由 {then} 变为 {now}。"
segment_pass_rate_fell: "分群 {segment} 的通过率由 {then} 降至 {now}。"
segment_pass_rate_rose: "分群 {segment} 的通过率由 {then} 升至 {now}。"
driver_points: "其中 {name} 贡献 {points}{where}。"
driver_points_against: "{name} 使评分反向变动 {points}{where}。"
driver_points_up: "{name} 对评分的影响最大，使其上升 {points}{where}。"
driver_points_down: "{name} 对评分的影响最大，使其下降 {points}{where}。"
driver_unexplained: "另有 {points}无法由受监控变量解释。"
driver_contribution: "{name} 的平均贡献变化最大，为 {shift}{where}。"
where_segment: "，主要来自分群 {segment}"
where_mix: "，主要源于 {column} 的结构变化"
where_within: ，各分群均有变化
says_psi: "{name} 的 PSI 为 {psi}{where}：{moves}。"
says_unmoved: "{name} 的 PSI 为 {psi}。"
bin_rose: "“{bin}”的占比由 {then} 升至 {now}"
bin_fell: "“{bin}”的占比由 {then} 降至 {now}"
says_missing: "{name} 的缺失率为 {now}，开发样本为 {then}{where}。"
says_unseen: "{name} 出现开发样本中没有的取值{values}，占 {now}。"
says_present: "在非缺失值中，{name} 的 PSI 为 {psi}。"
says_pooled: "合并最近 {count} {units}后，{name} 的 PSI 为 {psi}。"
says_new_segment: "出现新分群 {segment}，共 {rows} 条记录。"
says_undated: "数据源中无法识别日期的记录增至 {rows} 条，其中属于{this}的记录未被计入。"
says_volume: "{this}有 {rows} 条记录，通常为 {usual} 条。"
says_volume_trend: "{this}有 {rows} 条记录，而最近 {count} {units}的中位数为 {usual} 条。"
says_tail_above: "{name} 有 {now} 的非零值远高于开发样本（超过 {edge}），开发样本中为 {then}。请检查数据源是否出现新的特殊值或单位变化。"
says_tail_below: "{name} 有 {now} 的非零值远低于开发样本（低于 {edge}），开发样本中为 {then}。请检查数据源是否出现新的特殊值或单位变化。"
says_tail_zero: "{name} 有 {now} 的取值恰为 0，开发样本为 {then}。请检查数据源是否用 0 填充了缺失值。"
says_vanished: "{name} 的分箱 {bin} 没有任何记录，而它在开发样本中占 {then}。"
says_vanished_segment: "分群 {segment} 没有任何记录，而它在开发样本中占 {then}。"
says_repeat: "各项计数与{month}完全相同，可能重复加载了当期的数据。"
says_doubled: "各项计数都是 {factor} 的倍数，每条记录可能被重复加载。"
says_duplicates: "有 {now} 的记录 {key} 重复或缺失，开发样本为 {then}。"
says_cut_short: "{this}最后 {days} 天没有任何记录，数据加载可能提前中断。"
says_undecided: 已连续三个月样本量过少，无法区分漂移与随机波动。
says_no_data: "未能监测：数据源中没有{this}的记录。"
says_not_ready: "未能监测：{this}数据尚未就绪。"
says_failed: 未能监测：运行失败。
says_variable_failed: "{name} 未能计算。"
running_1: "{this}新增。"
alerting_since: "自{month}起持续预警。"
since_month: "自{month}起"
pooled_over: "{psi}（合并{months}）"
figure_missing: "缺失率 {then} → {now}"
figure_pass_rate: "通过率 {then} → {now}"
for_analysts: 分析人员可运行以下命令查找原因：
times_expected: "坏样本为预期的 {ratio} 倍"
since_new: 新增
cause: 原因
against_development: 开发样本
cause_unmoved: "与{against}相比，{name} 的变化未超出随机波动，没有突出的来源。"
cause_rise: "{name}：{bins} 的占比由{against}的 {then} 升至 {now}。"
cause_fall: "{name}：{bins} 的占比由{against}的 {then} 降至 {now}。"
the_rise: "{bins} 的增幅"
the_fall: "{bins} 的降幅"
cause_group: "{move}中有 {share} 来自 {group}{days}。"
cause_rates: "这部分记录占 {rows}，其比例由 {then} 变为 {now}，其余记录为 {elsewhere}。"
cause_new_rates: "这部分记录占 {rows}，其比例为 {now}，其余记录为 {elsewhere}。"
cause_none: "没有突出的来源：已检查 {count} 列，没有哪个分组的变化明显大于其余分组。"
cause_none_one: 没有突出的来源：已检查的列中，没有哪个分组的变化明显大于其余分组。
cause_no_columns: 没有突出的来源：数据源中没有其他可用于分组的列。
cause_days: "按日期看较为集中：{move}出现在各个分组{days}。"
cause_mix: "{share} 的变化伴随着 {column} 的结构变化，后者可能是原因，也可能是结果。"
cause_frozen_counts: 数据源中已没有更早的记录，各分组均与开发样本整体比较，因此一贯不同的分组也可能被列出。
days_from: "，自{first}起"
days_until: "，至{last}止"
days_between: "，时间为{first}至{last}"
days_on: "，时间为{first}"
more_values: "另外 {count} 个取值"
more_values_one: 另外 1 个取值

title: 模型稳定性报告
all_months: 全部期间
single_file: 单文件版报告
portfolio: 模型总览
latest: 最新一期
period: 期间
models_heading: 模型状态
data: 数据
population: 客群
data_and_population: 数据与客群
alerts: 预警
alert: 预警项
figure: 指标
since_heading: 起始
alerting_since_heading: 预警起始
why_and_what: 原因与建议
notes: 备注
tier: "{tier} 级模型"
overdue_flag: "{count} 项处置逾期"
overdue_flag_one: 1 项处置逾期
count_overdue: "{count} 项逾期"
highest_in: "{segment} 中的最高值"
share_then: 开发样本占比
share_now: 当期占比
pass_rate_unit: 通过率
heat_key: 圆点表示当期不在监控范围内，左侧竖线表示启用新基准。
rate_chart_key: 虚线为开发样本的通过率。
outcome: 表现标签
by_cohort: "{name} 各批次"
finding: 结论
gini_development: 开发样本基尼
gini_expected: 按结构预期基尼
bads_expected: 预期坏样本
models: "共 {count} 个模型"
models_one: 共 1 个模型
needs_attention: 需要关注
no_alerts: 无预警的模型
by_month: "逐{unit}状态"
model: 模型
owner: 负责人
replaces: 取代
variable: 变量
segment: 分群
segments: 分群结果
variables: 变量
status: 状态
level: 阈值等级
psi: PSI
alarms: 专项预警
rows: 记录数
row_count: "{count} 条记录"
row_count_one: 1 条记录
highest_psi: 最高 PSI
against_last_month: "对比上{unit}"
against_first: 对比首个基准
missing_rate: 缺失率
p_value: p 值
noise_floor: 噪声水平
ranked_by_psi: 按状态和 PSI 排序。排序本身不能说明哪个变量导致了评分变化。
more_findings: "另有 {count} 项预警，见详细报告。"
more_findings_one: 另有 1 项预警，见详细报告。
cleared: "较上{unit}已解除"
provisional_note: "暂定：{this}尚未结束，以下数字并非最终结果。"
in_sample_note: "样本内：{this}属于开发样本，不能据此判断稳定性。"
changed_setting: "设置 {subject} 已由 {before} 改为 {after}，修改前的状态为{status}。"
changed_dropped: "已停止监控 {subject}，其最后状态为{status}。"
changed_removed: "该模型已停止监控，且没有退役记录。其在{last}的状态为{status}。"
changed_retired: "自{first}起退役。其在{last}的状态为{status}。"
unset: 未设置
because: "原因：{reason}。"
because_approved: "由{approver}批准：{reason}。"
skipped: "以下期间从未运行，无法确认是否稳定：{months}。"
restated: "数据已追溯调整：第 {revision} 版。首次报告的状态为{status}。"
incident: "此后重新计算{this}时失败，仍以原有结果为准"
undated: "数据源中有 {count} 条记录的期间无法识别，未计入任何期间。"
undated_one: "数据源中有 1 条记录的期间无法识别，未计入任何期间。"
notice_settings_differ: "{subject} 的配置与已冻结的基准不一致，本次仍按冻结的基准计算。"
notice_population_differs: "基准冻结后，{subject} 设置已被修改。"
notice_contribution: "有贡献度列未能读取：{subject}"
notice_retired: "已停止监控：{subject}。"
notice_key: "未能统计重复记录：{subject}"
notice_development_immature: "{subject} 冻结时，其开发样本的表现期尚未届满，开发样本坏样本率因此偏低。请冻结新的基准版本。"
notice_label_rules_outdated: "{subject} 冻结时所用的标签规则会错误统计其违约日期或重复主键，目前仍按该规则统计。请冻结新的基准版本。"
notice_guards_lacking: "以下数据检查未包含在本基准中，因此未执行：{subject}。"
rests_on_smoothing: 该等级取决于空分箱的平滑方式。
response: "{month}，{subject}。{owner}：{note}"
due: "截止日期 {date}"
overdue: "已于 {date} 逾期"
closed: 已关闭
excepted: 已批准例外
exception_in_force: "例外已由{approver}批准，有效期至{month}"
exception_expired: "{approver}批准的例外已于{month}后到期"
exception_lapsed: "因预警加重或性质改变，{approver}批准的例外已失效"
what_moved: 评分变化归因
mean_score: 平均评分
pass_rate: "通过率（切分点 {cutoff}）"
development: 开发样本
this_month: "{this}"
change_heading: 变化
shift_points: 评分变动（分）
shift_contribution: 平均贡献的变动
unexplained: 未解释部分
other_variables: 其他变量
worst_variable: 最差变量
bin: 分箱
contribution: PSI 贡献
in_detail: 各变量详情
more_in_site: "全部 {count} 个变量的图表见该模型的页面。"
chart_key: 底色依次表示轻度、中度和严重预警区间；虚线为噪声水平；竖线表示启用新基准。圆点的颜色表示状态，状态可因专项预警而上调。
unseen_values: 最常见的新取值
performance: 模型表现
cohort: 批次
gini: 基尼系数
auc: AUC
ks: KS
bads: 坏样本
expected: 预期
actual: 实际
coverage: 标签覆盖
band: 分数段
jeffreys: 杰弗里斯 p
iv: IV
iv_development: 开发样本 IV
net_iv: 扣除噪声后
changed_most: 变化最大的变量
finding_weaker: 减弱
finding_reversed: 方向反转
pooled_since: "自{month}起合并"
gini_chart_key: "色条为 95% 区间；实线为开发样本的基尼系数，虚线为按当期评分结构预期的基尼系数。"
bad_rate_by_band: "各分数段的坏样本率（{month}）"
cohort_tests: "{month}：基尼系数下降的 p 值为 {ours}，按欧洲央行的检验为 {ecb}；坏样本偏多的杰弗里斯 p 值为 {jeffreys}。被排除的记录占 {excluded}，开发样本为 {then}；另有 {unscored} 条没有评分。"
gini_withheld: "{cohort}超出开发样本范围的评分过多，因此不报告其基尼系数。如需计算，请冻结新的基准版本。"
rows_in_default: "{cohort}有 {rows} 条记录在观察时已经违约，已被排除。"
estimate_rate: "{month}的表现尚未可知，估计坏样本率为 {rate} ± {margin}。"
estimate_gini: "估计基尼系数为 {now} ± {margin}，开发样本为 {then}。"
estimate_limit: 此估计以各分数的含义不变为前提。
lead_holds: "模型表现稳定：{cohort}的基尼系数为 {now}，开发样本为 {then}。"
lead_moved_and_holds: "客群已发生变化，但模型表现目前稳定：{cohort}的基尼系数为 {now}，开发样本为 {then}。"
lead_held_before: "客群变化后的表现尚未到期，暂时无法判断。变化之前，{cohort}的基尼系数为 {now}，开发样本为 {then}。"
lead_too_early: 尚无表现期已满的批次，暂时无法判断模型表现。
lead_too_few_bads: 最近一个表现期已满的批次不足以判断模型表现：按其坏样本数量，尚不能排除严重变化。
says_gini: "模型表现减弱：以 {name} 为表现标签，{cohort}的基尼系数为 {now}，开发样本为 {then}。"
says_mix: "以 {name} 为表现标签，{cohort}的基尼系数由 {then} 降至 {now}，但仅评分结构的变化就会使其降至 {expected}。这并不能证明模型完好。"
says_too_many: "风险被低估：以 {name} 为表现标签，{cohort}的坏样本率为 {now}，预期为 {expected}。"
says_too_few: "以 {name} 为表现标签，{cohort}的坏样本率仅为 {now}，预期为 {expected}。模型可能过于保守，或标签有丢失。"
says_band: "以 {name} 为表现标签，{cohort}在分数段 {band} 的坏样本率为 {now}，预期为 {expected}。"
says_cohorts_pooled: "合并{cohort}后，基尼系数为 {now}，坏样本为预期的 {ratio} 倍。"
says_weaker: "{name} 变化最大：其 IV 由 {then} 降至 {now}。"
says_reversed: "{name} 变化最大：部分分箱的方向已反转。"
says_outcome_no_data: "{name} 未能评估：{cohort}仅有 {coverage} 的记录有标签。"
says_outcome_failed: "{name} 在{cohort}未能计算。"
recounted: "{month}的 {outcome} 已重新统计：原为{before}，现为{now}。"
unknown_labels: "{outcome} 的以下标签未在配置中列出，相应记录视为待定：{labels}。"

method: 阅读说明
method_questions: 每个模型回答三个问题：数据指记录是否完整无误；客群指其分布是否仍与开发样本相近；模型表现指评分是否仍能排序和预测。模型的状态取三者中最差的一项，由轻到重依次为稳定、轻度、中度和严重预警。
in_force: 当期适用的规则
rule: 规则
value: 取值
basis: 依据
basis_default: 默认值
basis_configured: 在配置中设定，无审批记录
basis_unapproved: 无审批记录
development_window: 开发样本期间
own_sample: 单独提供的样本或分箱
empty_bins: 空分箱
pooling: 小样本合并
alarm_named: "专项预警：{name}"
switched_on: "启用"
switched_off: "关闭"
limit_factor: "高于或低于常态 {limit} 倍"
limit_points: "变化 {limit} 个百分点"
limit_share: "占记录的 {limit}%"
method_psi: 群体稳定性指标（PSI）在由开发样本冻结的分箱上，比较本期与开发样本各箱的占比：对（实际占比 − 预期占比）× （实际占比 ÷ 预期占比）的对数求和。
method_status: 阈值等级只由阈值决定；状态才是处置的依据。只有 G 检验排除了随机波动，才认定为超出阈值，每个模型每月的误报率上限为 1%。数据质量和通过率的专项预警可以上调状态。“无法判定”表示样本量不足。
method_limit: PSI 只反映客群分布是否变化，不能说明模型的排序或预测能力。
method_outcomes: 模型表现以表现期已满的月份为准。基尼系数衡量评分的排序能力，与开发样本比较；坏样本数与违约概率或开发样本的坏样本率比较。预警须同时满足幅度和显著性。
limits_gini: 基尼系数降幅
limits_calibration: 实际与预期坏样本之比
thresholds: 阈值
threshold_values: "轻度 {watch}，中度 {warning}，严重 {critical}"
log_e: 采用自然对数
log_10: 采用以 10 为底的对数
log_2: 采用以 2 为底的对数
smoothing_epsilon: "空分箱的占比按 {epsilon} 计"
smoothing_half_count: 空分箱按半条记录计
smoothing_merge: 空分箱并入相邻分箱
baseline: "第 {version} 版基准"
baseline_facts: "开发样本 {rows} 条，冻结于 {date}，内容哈希 {hash}"
from_month: "自{month}起"
approval: "由{approver}批准：{reason}"
made_by: "由 psi-monitor {version} 生成。"
pack_title: 模型监控报告
pack_as_of: "各模型的状态取自其在本区间内的最后一期，并包含截至 {date} 的全部追溯调整。"
pack_none: 无。
for_decision: 待决事项
pack_unanswered: "以下预警既没有未办结事项，也没有有效的例外：{names}。"
pack_overdue: "以下模型有逾期未办结的事项：{names}。"
judged_in: 评估期
in_a_segment: 分群层面
cohorts_key: 批次指某一期的记录，待表现期满后评估，其状态计入评估期。“无法判定”表示现有数据无法区分下降与随机波动。
episodes_key: 仅列出比整体更差的分群。
thresholds_moved: "PSI 阈值由 {then} 改为 {now}"
iv_key: 信息值（IV）衡量单个变量区分好坏样本的能力。
contribution_key: 贡献度有其自身的量纲（通常为对数几率），其合计不一定等于评分的变化。
tally: "{status} {count} 个"
as_of: "截至{month}"
not_run_flag: "{count} 期未运行"
not_run_flag_one: 1 期未运行
periods_alerting: 预警期数
open_actions: 未办结事项
of_total: "{count} / {total}"
commentary: 团队说明
trends: 趋势
performance_by_cohort: 各批次的模型表现
raised_and_cleared: 预警的触发与解除
at_worst: 最高等级
raised: 触发
cleared_heading: 结束
still_standing: 尚未解除
not_shown_stable: 未证实稳定
more_episodes: "另有 {count} 项较轻或较早的预警，见该模型的页面。"
more_episodes_one: 另有 1 项较轻或较早的预警，见该模型的页面。
exceptions: 例外
approved_by: 批准人
reason: 原因
state_in_force: 有效
state_expired: 已到期
state_lapsed: 已失效
actions: 处置事项
note: 说明
noted: 已记录
restatements: 追溯调整
as_reported: 首次报告
as_restated: 调整后
no_reason: 未注明
date: 日期
inventory_changes: 模型清单变更
first_monitored: 开始监控。
first_monitored_for: "开始监控，取代 {name}。"
sign_off: 签署
name: 姓名
signature: 签名
prepared_by: 编制人
reviewed_by: 复核人

subject: "[PSI] {month}：{headline}"
subject_update: "[PSI] {month}更新：{headline}"
headline: "{model} {status}"
headline_detail: "（{variable} {psi}）"
headline_more: "，另有 {count} 个模型需要关注"
headline_more_one: ，另有 1 个模型需要关注
headline_clear: 没有需要您处理的预警
headline_repeat_failed: 重新运行失败
headline_skipped: "此前有期间从未运行"
headline_changed: 监控范围已变更
headline_recounted: 补到的标签解除了此前的预警
headline_accepted: 除已批准的例外，没有其他预警
headline_clear_so_far: 目前没有预警
month_closed: "{this}已结束，以下为最终结果。"
what_changed: 与上一封邮件相比的变化
change: "{model}，{subject}：原为{before}，现为{now}。"
no_alert: 无预警
more_changes: "另有 {count} 项变化未列出。"
more_changes_one: 另有 1 项变化未列出。
other_models: 您的其他模型
alerts_left: "另有 {count} 个需要关注的模型，其预警详情见附件。"
alerts_left_one: 另有 1 个需要关注的模型，其预警详情见附件。
more_models: "另有 {count} 个模型，见报告。"
more_models_one: 另有 1 个模型，见报告。
overdue_actions: "有 {count} 项处置已逾期。"
overdue_actions_one: 有 1 项处置已逾期。
mail_chart: "{name} 的 PSI。底色依次为轻度、中度、严重预警区间。"
attached: "分箱、趋势、阈值与审批记录见附件 {name}。"
not_attached: 报告未作为附件发送，请到报告目录查看。
plain_note: 常规报告未能生成或送达，以下仅列出各模型的状态。
subject_refused: "[PSI] {month}：发给 {recipient} 的邮件被拒收"
mail_refused: "{recipient} 尚未收到{month}的通知。该邮件仍待发送，每次执行 psi-monitor send 都会重试。{cause}"
open_report: 打开报告
see_report: "详情见{this}报告。"
