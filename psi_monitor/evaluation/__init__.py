"""Computes the statuses of a period and of a cohort, their attribution and their root cause."""
