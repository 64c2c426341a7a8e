"""Immutable records that the history stores and that reports, notifications and audits read."""
