"""The append-only history database: its tables, migrations and repositories."""
