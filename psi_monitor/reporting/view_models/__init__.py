"""The objects that templates render."""
