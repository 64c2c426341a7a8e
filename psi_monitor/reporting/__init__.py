"""Turns the stored history into localized text, pages, charts, email bodies and workbooks."""
