"""Processes one model's periods: select, plan, count, evaluate and persist."""
