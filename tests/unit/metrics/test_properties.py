"""Property-based tests of `psi`."""

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from psi_monitor import psi

NUMBERS = st.lists(st.none() | st.floats() | st.sampled_from([0.0, -0.0, 0.1, 0.7, 999.0]), min_size=1, max_size=80)
TEXTS = st.lists(st.none() | st.text("aA é\u0301.01-,", max_size=3), min_size=1, max_size=80)
COLUMNS = NUMBERS | TEXTS
OPTIONS = st.fixed_dictionaries(
    {
        "method": st.sampled_from(["equal_frequency", "equal_width", "chi_merge"]),
        "bins": st.integers(2, 12),
        "closed": st.sampled_from(["left", "right"]),
        "special": st.sampled_from([[], [999], [0.7, "a"]]),
        "smoothing": st.sampled_from(["epsilon", "half_count", "merge"]),
    }
)


@given(COLUMNS, COLUMNS, OPTIONS)
def test_bin_counts_sum_to_row_count_and_contributions_sum_to_psi(expected, actual, options):
    result = psi(expected, actual, **options)
    assert result.table.expected_count.sum() == len(expected)
    assert result.table.actual_count.sum() == len(actual)
    assert abs(result.table.contribution.sum() - result.psi) < 1e-9
    assert result.psi >= 0


@given(COLUMNS, OPTIONS)
def test_psi_of_identical_samples_is_zero(values, options):
    assert psi(values, values, **options).psi == 0


@given(COLUMNS, COLUMNS, OPTIONS, st.randoms())
def test_result_is_independent_of_row_order(expected, actual, options, random):
    # Without a target, chi-merge uses the first and second halves of `expected` as its classes.
    shuffled_expected = expected if options["method"] == "chi_merge" else random.sample(expected, len(expected))
    shuffled_actual = random.sample(actual, len(actual))
    assert psi(shuffled_expected, shuffled_actual, **options) == psi(expected, actual, **options)


@given(st.lists(st.integers(-300, 300), min_size=1, max_size=80), OPTIONS)
def test_bin_of_number_is_independent_of_storage_type(hundredths, options):
    texts = pa.array([f"{value / 100:.2f}" for value in hundredths])
    expected = texts.cast(pa.float32())
    for data_type in (pa.string(), pa.float32(), pa.float64(), pa.decimal128(20, 2)):
        assert psi(expected, texts.cast(data_type), **options).psi == 0
