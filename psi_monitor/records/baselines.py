"""A stored baseline."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache

from psi_monitor import serialization
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.periods import FrequencyName, Period

# Cached because every period of a run, and every report page, deserializes the same baseline text.
_deserialize_baseline_cached = lru_cache(maxsize=16)(serialization.deserialize_baseline)


@dataclass(frozen=True)
class BaselineRecord:
    """A stored baseline.

    Attributes:
        amendment: Incremented when a variable is added to `version`.
        first_period: The first period that the baseline applies to. It is `MIN_PERIOD` for a first version that
            applies to all periods.
    """

    model: str
    version: int
    amendment: int
    first_period: Period
    content: str
    content_hash: str
    approved_by: str | None
    reason: str | None
    recorded_at: datetime
    software_version: str
    frequency: FrequencyName
    id: int | None = None

    @cached_property
    def frozen_baseline(self) -> FrozenBaseline:
        return _deserialize_baseline_cached(self.content)
