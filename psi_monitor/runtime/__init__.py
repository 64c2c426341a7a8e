"""Process-level facilities: timeouts, atomic writes, path validation and packaged files."""
