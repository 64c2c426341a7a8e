"""Reads CSV, Excel, Parquet, SAS and Stata files."""
