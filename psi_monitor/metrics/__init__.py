"""Statistics on arrays: PSI, hypothesis tests, discrimination, calibration and information value."""
