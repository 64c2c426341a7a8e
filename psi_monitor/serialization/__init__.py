"""Convert between domain objects and their stored JSON.

The JSON is a released format, whereas the classes' field names may change, so every key is written explicitly. A key
that was added in a later release is omitted when it has its default value. When reading, a missing key means that the
value was not counted, or that the feature was disabled, at the time of writing.
"""

from psi_monitor.serialization.baselines import deserialize_baseline, serialize_baseline
from psi_monitor.serialization.causes import deserialize_cause, serialize_cause
from psi_monitor.serialization.cohorts import (
    deserialize_bands,
    deserialize_cohort_counts,
    deserialize_information_values,
    serialize_bands,
    serialize_cohort_counts,
    serialize_information_values,
)
from psi_monitor.serialization.counts import (
    HistogramRow,
    SerializedCounts,
    deserialize_violations,
    serialize_contributions,
    serialize_counts,
    serialize_violations,
)
from psi_monitor.serialization.policies import deserialize_policy, serialize_policy

__all__ = [
    "HistogramRow",
    "SerializedCounts",
    "deserialize_bands",
    "deserialize_baseline",
    "deserialize_cause",
    "deserialize_cohort_counts",
    "deserialize_information_values",
    "deserialize_policy",
    "deserialize_violations",
    "serialize_bands",
    "serialize_baseline",
    "serialize_cause",
    "serialize_cohort_counts",
    "serialize_contributions",
    "serialize_counts",
    "serialize_information_values",
    "serialize_policy",
    "serialize_violations",
]
