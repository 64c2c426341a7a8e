"""Imports bins from bin tables and from other tools' exports."""
