# Errors in local paths and in combinations of options.
path_is_url:
  en: "must be a local path, not a URL ({scheme}://...). Mount the storage, or copy the files."
  zh: "须为本地路径，而不是网址（{scheme}://...）。请挂载该存储，或将文件复制到本地。"
named_path_is_url:
  en: "{name} must be a local path, not a URL ({scheme}://...). Mount the storage, or copy the files."
  zh: "{name} 须为本地路径，而不是网址（{scheme}://...）。请挂载该存储，或将文件复制到本地。"
demo_directory_in_use:
  en: "{directory} contains a configuration or a history that is not the demo's. Choose another directory."
  zh: "{directory} 中已有不属于演示项目的配置或历史库。请选择其他目录。"

bins_require_one_model:
  en: "--bins applies to one model, but {model_count} are selected. Select it with --model."
  zh: "--bins 只适用于一个模型，但选中了 {model_count} 个。请用 --model 指定。"
model_required:
  en: "The configuration has {model_count} models. Select one with --model."
  zh: "配置中有 {model_count} 个模型。请用 --model 指定其中一个。"
approver_requires_reason:
  en: "--approved-by requires --reason."
  zh: "使用 --approved-by 时须同时提供 --reason。"
period_or_range_required:
  en: "Pass either --period, or --from and --to."
  zh: "请使用 --period，或使用 --from 和 --to，二者只能选其一。"
bin_count_out_of_range:
  en: "--bins: each bin count must be from {min_count} to {max_count}, but got {bin_counts}."
  zh: "--bins：分箱数须在 {min_count} 到 {max_count} 之间，实际为 {bin_counts}。"
