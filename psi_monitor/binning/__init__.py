"""Fits bin edges and category groups to a development sample."""
