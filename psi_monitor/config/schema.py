"""The pydantic schema of `monitor.yaml`."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    SecretStr,
    StringConstraints,
    model_validator,
)

from psi_monitor import limits
from psi_monitor.checks.policy import AlarmLimits
from psi_monitor.checks.registry import CHECKS
from psi_monitor.domain.options import (
    BinningOptions,
    CalibrationLimits,
    CategoryCode,
    Epsilon,
    GiniLimits,
    LogBase,
    Preset,
    Share,
    Smoothing,
    Thresholds,
)
from psi_monitor.domain.periods import FREQUENCIES, Frequency, FrequencyName, Period, try_parse_period
from psi_monitor.domain.settings import Settings
from psi_monitor.domain.values import normalize_category
from psi_monitor.errors import ConfigError, format_suggestion
from psi_monitor.runtime.paths import parse_local_path

DateOrder = Literal["dmy", "mdy", "ymd"]
NotificationLevel = Literal["watch", "warning", "critical"]


def _parse_period(value: object) -> Period:
    if period := try_parse_period(str(value).strip()):
        return period
    raise ConfigError("config.invalid_period", value=value)


def parse_date_format(text: str) -> str:
    """Validate a date format: "sas", "excel", or a strftime format that preserves the year and the month."""
    if text.lower() in ("sas", "excel"):
        return text.lower()
    sample_date = datetime(2026, 11, 23, tzinfo=UTC)
    with suppress(ValueError, re.error):
        parsed_date = datetime.strptime(sample_date.strftime(text), text)  # noqa: DTZ007
        if (parsed_date.year, parsed_date.month) == (sample_date.year, sample_date.month):
            return text
    raise ConfigError("config.invalid_date_format", date_format=text)


def _validate_email_address(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]+@[A-Za-z0-9.-]+", value):
        raise ConfigError("config.invalid_email_address", address=repr(value))
    return value


def _validate_local_path(text: str) -> str:
    parse_local_path(text)
    return text


def _validate_timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except KeyError, ValueError, OSError:
        raise ConfigError("config.invalid_timezone", name=name) from None


def _validate_unique(names: Iterable[object], error_code: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ConfigError(error_code, name=name)


def _build_shorthand_validator(key: str) -> BeforeValidator:
    """Return a validator that expands a string `value` to the mapping `{key: value}`."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def _wrap_single_item(value: Any) -> Any:
    """Convert a single string or mapping to a one-item list, and an empty value to an empty list."""
    if isinstance(value, str | dict):
        return [value]
    return value or []


_ONE_OR_MORE = BeforeValidator(_wrap_single_item)
PeriodField = Annotated[Period, PlainValidator(_parse_period), PlainSerializer(str)]
NameText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
NonEmptyText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
LocalPath = Annotated[NonEmptyText, AfterValidator(_validate_local_path)]
DateFormat = Annotated[NonEmptyText, AfterValidator(parse_date_format)]
EmailAddress = Annotated[str, AfterValidator(_validate_email_address)]


class FileOptions(Settings):
    encoding: NonEmptyText | None = None
    # One ASCII character: a printable character, or a control character from 0x01 to the tab.
    delimiter: Annotated[str, StringConstraints(pattern=r"^[\x01-\x09\x20-\x7e]$")] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: NonEmptyText | None = None
    header_row: Annotated[int, Field(ge=1, le=limits.MAX_HEADER_ROW)] | None = None


class SourceSettings(FileOptions):
    table: NonEmptyText | None = None
    query: NonEmptyText | None = None
    query_file: LocalPath | None = None
    file: LocalPath | None = None

    @model_validator(mode="after")
    def _validate_single_source(self) -> Self:
        source_count = sum(map(bool, (self.table, self.query, self.query_file, self.file)))
        if source_count != 1:
            raise ConfigError("config.source_count")
        return self


class LabelSourceSettings(SourceSettings):
    period_column: NameText | None = None


OutcomeLabelList = Annotated[
    tuple[CategoryCode, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]


class OutcomeSettings(Settings):
    name: NameText | None = None
    column: NameText | None = None
    default_date: NameText | None = None
    window: Annotated[int, Field(ge=1, le=120)]
    lag: Annotated[int, Field(ge=0, le=24)] = 1
    where: NonEmptyText | None = None
    pd: NameText | None = None
    bad: OutcomeLabelList = ()
    good: OutcomeLabelList = ()
    excluded: OutcomeLabelList = ()
    source: LabelSourceSettings | None = None
    unmatched: Literal["pending", "good", "excluded"] = "pending"

    @model_validator(mode="after")
    def _validate_labels(self) -> Self:
        if bool(self.column) == bool(self.default_date):
            raise ConfigError("config.outcome_column_required")
        has_unpaired_labels = bool(self.bad) != bool(self.good)
        has_labels_without_column = bool(self.default_date and (self.bad or self.excluded))
        if has_unpaired_labels or has_labels_without_column:
            raise ConfigError("config.invalid_label_lists")
        if self.unmatched != "pending" and not self.source:
            raise ConfigError("config.unmatched_without_source", value=self.unmatched)
        _validate_unique(map(normalize_category, (*self.bad, *self.good, *self.excluded)), "config.duplicate_label")
        return self

    @property
    def label_column(self) -> str:
        return self.column or self.default_date or ""

    @property
    def display_name(self) -> str:
        return self.name or self.label_column


class DevelopmentSettings(Settings):
    first: PeriodField | None = Field(None, alias="from")
    last: PeriodField | None = Field(None, alias="to")
    source: SourceSettings | None = None
    where: NonEmptyText | None = None
    bins: Annotated[tuple[LocalPath, ...], _ONE_OR_MORE] = ()
    rows: Annotated[int, Field(gt=0)] | None = None
    weight: NameText | None = None
    gini: Share | None = None
    bads: Annotated[int, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _validate_paired_settings(self) -> Self:
        if bool(self.gini) != bool(self.bads):
            raise ConfigError("config.gini_without_bads")
        if bool(self.first) != bool(self.last):
            raise ConfigError("config.incomplete_period_range")
        if self.first and self.last and self.last.exclusive_end <= self.first.first_day:
            raise ConfigError("config.reversed_period_range", first=self.first, last=self.last)
        return self

    @property
    def periods(self) -> list[Period] | None:
        if self.first and self.last:
            return self.first.frequency.parse_period_range(self.first, self.last)
        return None

    @property
    def has_sample(self) -> bool:
        return bool(self.first or self.source)


class ScoreSettings(BinningOptions):
    column: NameText
    cutoff: FiniteFloat | None = None
    passes: Literal["above", "below"] | None = Field(None, alias="pass")
    risk: Literal["high", "low"] | None = None

    @model_validator(mode="after")
    def _validate_cutoff(self) -> Self:
        if (self.cutoff is None) != (self.passes is None):
            raise ConfigError("config.cutoff_without_pass")
        if self.passes and self.risk and (self.passes == "above") != (self.risk == "low"):
            raise ConfigError("config.risk_contradicts_pass", direction=self.passes, risk=self.risk)
        return self


class VariableSettings(BinningOptions):
    role: Literal["input", "context"] = "input"


class RetirementSettings(Settings):
    first: PeriodField = Field(alias="from")
    approved_by: NonEmptyText
    reason: NonEmptyText


class MethodSettings(Settings):
    """The settings, other than thresholds, that determine a status or how it is displayed."""

    smoothing: Smoothing | None = None
    epsilon: Epsilon | None = None
    log_base: LogBase | None = None
    alarms: AlarmLimits | None = None
    gini: GiniLimits | None = None
    calibration: CalibrationLimits | None = None
    population: Literal["new_each_month", "same_accounts"] | None = None


class ThresholdEntrySettings(MethodSettings):
    first: PeriodField = Field(alias="from")
    approved_by: NonEmptyText
    reason: NonEmptyText
    variable: NameText | None = None
    preset: Preset | None = None
    watch: FiniteFloat | None = None
    warning: FiniteFloat | None = None
    critical: FiniteFloat | None = None

    @model_validator(mode="after")
    def _validate_entry(self) -> Self:
        self._validate_levels()
        self._validate_scope()
        effective_fields = {"preset", *Thresholds.model_fields, *MethodSettings.model_fields}
        if self.model_fields_set.isdisjoint(effective_fields):
            raise ConfigError("config.empty_threshold_entry")
        return self

    def _validate_levels(self) -> None:
        levels = [level for level in (self.watch, self.warning, self.critical) if level is not None]
        if not levels:
            return
        if self.preset or len(levels) < 3:
            raise ConfigError("config.preset_or_levels")
        watch, warning, critical = levels
        if not 0 < watch <= warning <= critical:
            raise ConfigError("config.threshold_order", watch=watch, warning=warning, critical=critical)

    def _validate_scope(self) -> None:
        """Reject model-level settings in an entry that applies to one variable."""
        check_names = sorted(self.alarms.model_fields_set) if self.alarms else []
        model_settings = [name for name in ("log_base", "population", "gini", "calibration") if getattr(self, name)]
        model_settings += [f"alarms.{name}" for name in check_names if not CHECKS[name].is_per_variable]
        if self.variable and model_settings:
            raise ConfigError("config.model_setting_for_variable", keys=", ".join(model_settings))


class Recipient(Settings):
    address: EmailAddress
    level: NotificationLevel | None = None


Recipients = Annotated[tuple[Annotated[Recipient, _build_shorthand_validator("address")], ...], _ONE_OR_MORE]


class ReadinessSettings(Settings):
    query: NonEmptyText | None = None
    min_rows: Annotated[int, Field(gt=0)] | None = None


def _normalize_variables(variables: Any) -> Any:
    """Convert a list of names, or a mapping with empty values, to a mapping from each name to its options."""
    if isinstance(variables, list) and all(isinstance(name, str) for name in variables):
        _validate_unique(variables, "config.duplicate_variable")
        return {name: {} for name in variables}
    if isinstance(variables, dict):
        return {name: options or {} for name, options in variables.items()}
    return variables or {}


class Model(MethodSettings):
    name: NameText
    owner: NameText | None = None
    tier: Annotated[int, Field(ge=0, le=99)] | None = None
    live: PeriodField | None = None
    replaces: NameText | None = None
    retired: RetirementSettings | None = None
    warehouse: SecretStr | None = None
    dialect: NameText | None = None
    source: SourceSettings
    period_column: NameText
    period: FrequencyName = "month"
    date_order: DateOrder | None = None
    date_format: DateFormat | None = None
    where: NonEmptyText | None = None
    key: NameText | None = None
    development: DevelopmentSettings = Field(default_factory=lambda: DevelopmentSettings.model_validate({}))
    target: NameText | None = None
    score: Annotated[ScoreSettings, _build_shorthand_validator("column")] | None = None
    variables: Annotated[dict[NameText, VariableSettings], BeforeValidator(_normalize_variables)] = Field(
        {}, max_length=limits.MAX_VARIABLES
    )
    segments: Annotated[tuple[NameText, ...], _ONE_OR_MORE, Field(max_length=limits.MAX_SEGMENT_COLUMNS)] = ()
    outcomes: Annotated[tuple[OutcomeSettings, ...], _ONE_OR_MORE, Field(max_length=limits.MAX_OUTCOMES)] = ()
    thresholds: Annotated[tuple[ThresholdEntrySettings, ...], _ONE_OR_MORE] = ()
    to: Recipients = ()
    ready: ReadinessSettings = Field(default_factory=ReadinessSettings)

    @model_validator(mode="after")
    def _validate_model(self) -> Self:
        self._validate_names()
        self._validate_outcomes()
        entry_labels = (f"{entry.first} {entry.variable or ''}".strip() for entry in self.thresholds)
        _validate_unique(entry_labels, "config.duplicate_threshold_entry")
        self._validate_periods()
        if self.replaces == self.name:
            raise ConfigError("config.replaces_itself")
        if self.context_variables and len(self.context_variables) == len(self.monitored_variables):
            raise ConfigError("config.only_context_variables")
        return self

    def _validate_names(self) -> None:
        if self.score and self.score.column in self.variables:
            raise ConfigError("config.score_is_variable", column=self.score.column)
        _validate_unique(self.segments, "config.duplicate_segment")
        outcome_names = [outcome.display_name for outcome in self.outcomes]
        _validate_unique([*self.monitored_variables, *outcome_names], "config.duplicate_variable_or_outcome")

    def _validate_outcomes(self) -> None:
        if self.outcomes and not self.score:
            raise ConfigError("config.outcomes_without_score")
        label_sources = [outcome.source for outcome in self.outcomes if outcome.source]
        for label_source in label_sources:
            if not self.key:
                raise ConfigError("config.label_source_without_key")
            if label_source.file and not self.source.file:
                raise ConfigError("config.label_file_with_warehouse")

    def _validate_periods(self) -> None:
        if self.outcomes and self.period == "week":
            raise ConfigError("config.weekly_outcomes")
        configured_periods = [
            self.development.first,
            self.development.last,
            *(entry.first for entry in self.thresholds),
            self.live,
            self.retired.first if self.retired else None,
        ]
        for period in configured_periods:
            if period:
                self.frequency.validate_period(period, self.name)
        if self.live and self.retired and self.retired.first <= self.live:
            raise ConfigError("config.retired_before_live", retired=self.retired.first, live=self.live)

    @property
    def frequency(self) -> Frequency:
        return FREQUENCIES[self.period]

    @property
    def context_variables(self) -> tuple[str, ...]:
        return tuple(name for name, options in self.variables.items() if options.role == "context")

    def is_retired_in(self, period: Period) -> bool:
        return bool(self.retired and period.first_day >= self.retired.first.first_day)

    def is_active_in(self, period: Period) -> bool:
        if self.is_retired_in(period):
            return False
        ends_before_live = self.live and period.exclusive_end <= self.live.first_day
        return not ends_before_live

    @property
    def monitored_variables(self) -> dict[str, BinningOptions]:
        """The binning options of the score, the variables, and the segment columns (to monitor the segment mix)."""
        score_options = {self.score.column: self.score} if self.score else {}
        # A segment column that is also a variable or the score keeps those binning options. It is binned as categorical
        # if it is neither, if the variable sets only `role`, or if the score sets only `column` and `risk`.
        columns_with_options = {
            name for name, options in self.variables.items() if options.model_fields_set != {"role"}
        }
        if self.score and self.score.model_fields_set - {"column", "risk"}:
            columns_with_options.add(self.score.column)
        segment_options = {
            name: BinningOptions(type="categorical") for name in self.segments if name not in columns_with_options
        }
        return {**score_options, **self.variables, **segment_options}


class EmailSettings(Settings):
    connection: NonEmptyText | None = None
    host: NonEmptyText | None = None
    port: Annotated[int, Field(gt=0, lt=65536)] | None = None
    security: Literal["starttls", "tls", "none"] | None = None
    username: str | None = None
    password: SecretStr | None = None
    client_id: NonEmptyText | None = None
    client_secret: SecretStr | None = None
    tenant_id: NonEmptyText | None = None
    token_url: NonEmptyText | None = None
    scope: NonEmptyText | None = None
    ca_file: LocalPath | None = None
    sender: EmailAddress
    to: Recipients = ()
    level: NotificationLevel = "watch"
    operators: Annotated[tuple[EmailAddress, ...], _ONE_OR_MORE] = ()
    all_clear: bool = False
    attach: bool = True

    @model_validator(mode="after")
    def _validate_connection(self) -> Self:
        if bool(self.host) == bool(self.connection):
            raise ConfigError("config.host_or_connection")
        if self.security == "none" and self.password:
            raise ConfigError("config.unencrypted_password")
        has_oauth_settings = any((self.client_id, self.client_secret, self.tenant_id, self.token_url, self.scope))
        if self.password and has_oauth_settings:
            raise ConfigError("config.password_and_oauth")
        if self.tenant_id and self.token_url:
            raise ConfigError("config.tenant_and_token_url")
        return self


class ChatSettings(Settings):
    name: NameText
    url: SecretStr
    level: NotificationLevel = "watch"
    models: Annotated[tuple[NameText, ...], _ONE_OR_MORE] = ()


class ScheduleSettings(Settings):
    day: Annotated[int, Field(ge=1, le=28)] = 1
    weekday: Annotated[int, Field(ge=1, le=7)] = 1
    hour: Annotated[int, Field(ge=0, le=23)] = 6
    wait_hours: Annotated[float, Field(ge=0, le=24 * 20)] = 24
    poke_minutes: Annotated[float, Field(ge=0.5, le=24 * 60)] = 30
    retries: Annotated[int, Field(ge=0, le=20)] = 2


def _requires_warehouse(model: Model) -> bool:
    sources = [model.source, model.development.source, *(outcome.source for outcome in model.outcomes)]
    has_sql_source = any(source and not source.file for source in sources)
    return has_sql_source or bool(model.ready.query)


class Config(MethodSettings):
    warehouse: SecretStr | None = None
    dialect: NameText | None = None
    history: SecretStr = SecretStr("sqlite:///history.db")
    reports: LocalPath = "reports"
    reports_url: Annotated[str, StringConstraints(pattern=r"^https?://\S+$")] | None = None
    templates: LocalPath | None = None
    language: Literal["en", "zh"] = "en"
    timezone: Annotated[str, AfterValidator(_validate_timezone)] = "UTC"
    parallel: Annotated[int, Field(ge=1, le=64)] = 2
    query_timeout: Annotated[int, Field(ge=1, le=86_400)] = 3600
    schedule: ScheduleSettings = Field(default_factory=ScheduleSettings)
    email: EmailSettings | None = None
    chat: Annotated[tuple[ChatSettings, ...], _ONE_OR_MORE] = ()
    models: Annotated[tuple[Model, ...], Field(min_length=1)]
    _file: Path = PrivateAttr(Path("monitor.yaml"))

    @model_validator(mode="after")
    def _validate_config(self) -> Self:
        model_names = [model.name for model in self.models]
        _validate_unique(model_names, "config.duplicate_model")
        # The history stores recipients in lower case, so chat names that differ only in case would collide.
        _validate_unique((chat.name.lower() for chat in self.chat), "config.duplicate_chat")
        for index, model in enumerate(self.models):
            if _requires_warehouse(model) and not (model.warehouse or self.warehouse):
                raise ConfigError("config.warehouse_required", index=index)
            if model.to and not self.email:
                raise ConfigError("config.email_required", index=index)
        if self.email and not (self.email.to or self.email.operators or any(model.to for model in self.models)):
            raise ConfigError("config.no_recipients")
        chat_model_names = {name for chat in self.chat for name in chat.models}
        for name in chat_model_names - set(model_names):
            raise ConfigError("config.unknown_chat_model", name=name, suggestion=format_suggestion(name, model_names))
        return self

    @property
    def explicit_timezone(self) -> str | None:
        return self.timezone if "timezone" in self.model_fields_set else None

    @property
    def file_name(self) -> str:
        return self._file.name

    @property
    def templates_directory(self) -> Path | None:
        return self.resolve_path(self.templates) if self.templates else None

    def resolve_path(self, path: str) -> Path:
        """Resolve `path` relative to the directory of the configuration file."""
        return self._file.parent / parse_local_path(path, "A path in the configuration").expanduser()

    def select_models(self, names: str | Iterable[str] | None) -> list[Model]:
        """Return the models in `names` without duplicates, or all models if `names` is None or an empty collection."""
        requested_names = [names] if isinstance(names, str) else list(names or ())
        models_by_name = {model.name: model for model in self.models}
        if not requested_names:
            return list(models_by_name.values())
        for name in requested_names:
            if name not in models_by_name:
                raise ConfigError("config.unknown_model", name=name, suggestion=format_suggestion(name, models_by_name))
        return [models_by_name[name] for name in dict.fromkeys(requested_names)]
