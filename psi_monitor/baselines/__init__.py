"""Loads development samples, and fits, imports and versions baselines."""
