"""Prints the tables of docs/performance.md. Arguments select benchmarks: make bench ARGS="against_peers growth"."""

import os
import platform
import sys
from contextlib import nullcontext

from benchmarks import cohorts, commands, counting, grouped
from tests.support import servers

# These take the URL of a PostgreSQL server.
POSTGRESQL_BENCHMARKS = {
    "against_peers": counting.benchmark_against_peers,
    "other_shapes": counting.benchmark_other_shapes,
    "growth": counting.benchmark_scaling,
    "freezing": counting.benchmark_freeze,
    "cohort": cohorts.benchmark_cohort_metrics,
}
STANDALONE_BENCHMARKS = {
    "grouped": grouped.benchmark_grouped_runs,
    "each_command": commands.benchmark_each_command,
    "many_files": commands.benchmark_many_files,
    "portfolio": commands.benchmark_portfolio,
    "long_history": commands.benchmark_long_history,
}


def main(arguments):
    all_names = [*POSTGRESQL_BENCHMARKS, *STANDALONE_BENCHMARKS]
    if unknown_names := set(arguments) - set(all_names):
        sys.exit(f"Unknown: {', '.join(unknown_names)}. The parts are {', '.join(all_names)}.")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}. Times are wall seconds.")
    selected_names = arguments or all_names
    needs_postgresql = any(name in POSTGRESQL_BENCHMARKS for name in selected_names)
    with servers.start_postgresql() if needs_postgresql else nullcontext() as postgresql_url:
        for name in selected_names:
            if name in POSTGRESQL_BENCHMARKS:
                POSTGRESQL_BENCHMARKS[name](postgresql_url)
            else:
                STANDALONE_BENCHMARKS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
