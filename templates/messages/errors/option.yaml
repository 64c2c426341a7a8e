# The parts of a validation error. A problem follows the path of its key, and continues the path if it starts with a dot.
key_problem:
  en: "{key_path} {problem}"
  zh: "{key_path} {problem}"
subkey_problem:
  en: "{key_path}{problem}"
  zh: "{key_path}{problem}"
sentence:
  en: "{text}."
  zh: "{text}。"
lines:
  en: "{first}\n{rest}"
  zh: "{first}\n{rest}"

unknown_key:
  en: 'has an unknown key "{key}".{hint}'
  zh: "含有未知的键“{key}”。{hint}"
unknown_key_after:
  en: 'has an unknown key after "{previous_key}".{hint}'
  zh: "在“{previous_key}”之后含有未知的键。{hint}"
unknown_first_key:
  en: "has an unknown key at its start.{hint}"
  zh: "的第一个键是未知的键。{hint}"
known_keys:
  en: " Known keys: {keys}."
  zh: "可用的键：{keys}。"
colon_without_space:
  en: "A colon needs a space after it."
  zh: "冒号后须有空格。"

required:
  en: "is required"
  zh: "为必填项"
not_integer:
  en: "must be an integer"
  zh: "须为整数"
not_number:
  en: "must be a finite number"
  zh: "须为有限的数值"
not_boolean:
  en: "must be true or false"
  zh: "须为 true 或 false"
not_string:
  en: "must be a string"
  zh: "须为字符串"
not_list:
  en: "must be a list"
  zh: "须为列表"
not_mapping:
  en: "must be a mapping of keys to values"
  zh: "须为键值映射"
not_a_choice:
  en: "must be one of {choices}"
  zh: "须为以下值之一：{choices}"
greater_than:
  en: "must be greater than {gt}"
  zh: "须大于 {gt}"
greater_than_or_equal:
  en: "must be greater than or equal to {ge}"
  zh: "须大于或等于 {ge}"
less_than:
  en: "must be less than {lt}"
  zh: "须小于 {lt}"
less_than_or_equal:
  en: "must be less than or equal to {le}"
  zh: "须小于或等于 {le}"
too_few_items:
  en: "has too few items: it must have at least {min_length}"
  zh: "的项数过少：至少须有 {min_length} 项"
too_many_items:
  en: "has too many items: it must have at most {max_length}"
  zh: "的项数过多：最多只能有 {max_length} 项"
too_few_characters:
  en: "has too few characters: it must have at least {min_length}"
  zh: "的字符数过少：至少须有 {min_length} 个字符"
too_many_characters:
  en: "has too many characters: it must have at most {max_length}"
  zh: "的字符数过多：最多只能有 {max_length} 个字符"
pattern_mismatch:
  en: "must match the regular expression {pattern}"
  zh: "须匹配正则表达式 {pattern}"
invalid:
  en: "is invalid: {cause}"
  zh: "无效：“{cause}”"

bins_is_list:
  en: "must be the number of bins, but is a list. Set `edges` to give the bin edges"
  zh: "须为分箱数量，而不是列表。如需指定分箱边界，请设置 `edges`"
edges_not_increasing:
  en: ".edges must be strictly increasing, but {edge:g} follows {previous_edge:g}"
  zh: ".edges 须严格递增，但 {edge:g} 位于 {previous_edge:g} 之后"
conflicting_binning:
  en: "sets {keys}, which conflict. Set only one of `edges`, `groups`, and `method` with `bins`"
  zh: "同时设置了相互冲突的 {keys}。`edges`、`groups` 以及 `method`（连同 `bins`）三者只能设置其一"
type_conflict:
  en: "has `type: {type}`, but `{key}` requires a {required_type} variable. Remove `type` or `{key}`"
  zh: "设置了 `type: {type}`，但 `{key}` 仅适用于 {required_type} 变量。请删除 `type` 或 `{key}`"
points_without_bins:
  en: ".points requires explicit bins. Set `edges` or `groups`"
  zh: ".points 需要明确指定的分箱。请设置 `edges` 或 `groups`"
point_count:
  en: "has {point_count} points for {bin_count} bins. Set `points` to {bin_count} values, or to {full_count} with the special codes and Missing last."
  zh: "有 {bin_count} 个分箱，却给出了 {point_count} 个分值。请在 `points` 中给出 {bin_count} 个值，或给出 {full_count} 个值并将特殊值和缺失值排在最后。"
threshold_order:
  en: "must have watch <= warning <= critical, but has {watch}, {warning} and {critical}"
  zh: "须满足 watch <= warning <= critical，实际为 {watch}、{warning} 和 {critical}"
invalid_segment:
  en: 'The segment "{label}" is not in the format column=value. Give a segment such as channel=web.'
  zh: "分群“{label}”不符合“列名=取值”的格式。请给出形如 channel=web 的分群。"
