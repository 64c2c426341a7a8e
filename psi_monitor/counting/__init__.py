"""The in-memory NumPy counter, and the accumulators that it shares with the SQL counter."""
