"""Thresholds, approvals and a runner for audit tests."""

import json

APPROVAL = {"approved_by": "Risk committee", "reason": "Minute 12"}
LAUNCH_THRESHOLDS = {"from": "2025-02", "preset": "launch", **APPROVAL}
STANDARD_THRESHOLDS = {"from": "2025-06", "watch": 0.1, "warning": 0.2, "critical": 0.25, **APPROVAL}
APPROVAL_ARGUMENTS = ("--approved-by", "Risk committee", "--reason", "Redeveloped")


def run_audit(project, period, code=0):
    """Return the command's output and the content of `audit.json`."""
    output_directory = project.directory / "audit"
    output = project("audit", "--period", period, "--format", "json", "--out", output_directory, code=code)
    return output, json.loads((output_directory / "audit.json").read_text())
