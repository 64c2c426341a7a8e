"""The checks that can escalate a status above the PSI's level."""
