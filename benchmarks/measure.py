"""Measures wall time and peak memory, and prints Markdown tables."""

import subprocess
import sys
import time
from dataclasses import dataclass

from tests.support.project import COMMAND

# The command runs under a small parent process, because a child's peak RSS starts at that of its parent.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_megabytes: float | None = None


def measure_min_seconds(function, repeat_count=3, setup=lambda: None):
    """Return the shortest wall time of `repeat_count` calls. `setup` runs before each call, and is not timed."""
    durations = []
    for _ in range(repeat_count):
        setup()
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def measure_process(*command, **options):
    wrapped_command = [sys.executable, "-c", _MEASUREMENT_SCRIPT, *map(str, command)]
    process = subprocess.run(wrapped_command, capture_output=True, text=True, **options)
    if process.returncode:
        raise RuntimeError(process.stderr)
    return Measurement(*map(float, process.stdout.split()))


def measure_command(project, *arguments):
    return measure_process(*COMMAND, *arguments, cwd=project.directory)


def print_header(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
