"""Writes the site and the committee report, and fills and drains the outbox."""
