"""One repository for each kind of stored record."""
