"""Converts SAS and Stata dates, which are stored as offsets from 1960.

Only a column's display format identifies it as a date and determines the offset's unit.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

_SAS_DATE_FORMATS = (
    r"DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|MONNAME|MONTH|QTRR?|YEAR|JULIAN"
    r"|JULDAY|WEEKDAT[EX]|WEEKDAY|(YY)?WEEK[UVW]|WORDDAT[EX]|MINGUO|NENGO|(B|E|IS)8601DA|NLDATE[A-Z]*"
    r"|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
)
_SAS_DATETIME_FORMATS = (
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601(D[NTXZ]|LX)|NLDATM[A-Z]*|[A-Z]{3}DFDT"
)
_EPOCH_YEAR = 1960
_STATA_WEEKS_PER_YEAR = 52
_UNITS_PER_YEAR = {"M": 12, "W": _STATA_WEEKS_PER_YEAR, "D": 365.2425, "s": 31_556_952, "ms": 31_556_952_000}


@dataclass(frozen=True)
class _Resolution:
    """The duration of a stored value of 1, as a multiple of a NumPy time unit."""

    unit: str
    multiplier: int = 1


# The formats that start with % are Stata's.
_RESOLUTION_BY_FORMAT_PATTERN = {
    rf"(?i:{_SAS_DATE_FORMATS})\d*\.?\d*|%-?t?d.*": _Resolution("D"),
    rf"(?i:{_SAS_DATETIME_FORMATS})\d*\.?\d*": _Resolution("s"),
    r"%-?t[cC].*": _Resolution("ms"),
    r"%-?tw.*": _Resolution("W"),
    r"%-?tm.*": _Resolution("M"),
    r"%-?tq.*": _Resolution("M", multiplier=3),
    r"%-?th.*": _Resolution("M", multiplier=6),
}


def convert_statistical_dates(numbers: pa.Array, display_format: str) -> pa.Array | None:
    """Convert `numbers` to dates or timestamps, or return None if `display_format` is not a date format.

    A number outside the years 2 to 9999 becomes null.
    """
    resolution = _find_resolution(display_format)
    if not resolution:
        return None
    unit = resolution.unit
    offsets = np.floor(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)) * resolution.multiplier
    years = _EPOCH_YEAR + offsets / _UNITS_PER_YEAR[unit]
    is_valid = (years > 2) & (years < 10_000)
    offsets = np.where(is_valid, offsets, 0).astype(np.int64)
    epoch = np.datetime64(str(_EPOCH_YEAR))
    if unit == "W":
        # Stata's week numbering restarts on each 1 January.
        year_offsets, week_offsets = np.divmod(offsets, _STATA_WEEKS_PER_YEAR)
        timestamps = epoch + year_offsets.astype("timedelta64[Y]") + (week_offsets * 7).astype("timedelta64[D]")
    else:
        timestamps = epoch + offsets.astype(f"timedelta64[{unit}]")
    result_dtype = "datetime64[ms]" if unit in ("s", "ms") else "datetime64[D]"
    return pa.array(timestamps.astype(result_dtype), mask=~is_valid)


def _find_resolution(display_format: str) -> _Resolution | None:
    for pattern, resolution in _RESOLUTION_BY_FORMAT_PATTERN.items():
        if re.fullmatch(pattern, display_format):
            return resolution
    return None
