"""The SQL source, which counts rows inside a warehouse."""
