"""Routes notifications to their recipients, and delivers them by mail and chat."""
