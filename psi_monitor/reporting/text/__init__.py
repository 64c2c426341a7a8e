"""Builds the localized sentences of pages and notifications."""
