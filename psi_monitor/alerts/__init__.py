"""Derives alerts and their acknowledgement state from stored results."""
