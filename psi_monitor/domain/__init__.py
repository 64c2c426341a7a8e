"""Value types with no I/O: periods, bins, counts, baselines, policies and results."""
