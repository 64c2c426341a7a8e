import pytest

from psi_monitor.baselines.bin_import.labels import BinTableRow, build_imported_binning
from psi_monitor.domain.bins import BinEdge
from psi_monitor.domain.options import BinningOptions


@pytest.mark.parametrize(("percent", "value"), [("fraction", 0.2), ("points", 20)])
def test_single_percent_label_between_intervals_uses_percent_scale(percent, value):
    rows = [BinTableRow(["< 20%"], 50), BinTableRow(["20%"], 30), BinTableRow(["> 20%"], 20)]
    binning = build_imported_binning(rows, BinningOptions(percent=percent))
    assert binning.bins.edges == (BinEdge(value, is_right_closed=False), BinEdge(value, is_right_closed=True))
    assert binning.bins.special_codes == ()
    assert binning.counts == (50, 30, 20, 0, 0)
