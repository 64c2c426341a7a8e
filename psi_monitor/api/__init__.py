"""Computes PSI from arrays, counts, data frames and files, without a configuration or a history."""
