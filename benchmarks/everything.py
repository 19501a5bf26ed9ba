"""Run each timing benchmark in turn: `make bench`, or `make bench OPTIONS=--full` for the large sizes too."""

import os
import subprocess
import sys
from pathlib import Path

BENCHMARKS = [
    "commands",
    "calls",
    "reading",
    "cleaning_speed",
    "echoes",
    "weather_filter",
    "tide_speed",
    "forecasting",
    "long_term",
    "papers",
    "landsat",
    "sensors",
    "gauge_footprint",
    "gauge_memory",
    "gauge_soak",
    "host_live",
    "host_store",
    "host_kills",
    "host_pairs",
    "http_routes",
]

failed = []
for name in BENCHMARKS:
    print(f"\n## {name}\n", flush=True)
    # One thread on both sides, so that a ratio is of work and not of cores.
    command = [sys.executable, Path(__file__).with_name(f"{name}.py"), *sys.argv[1:]]
    if subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}).returncode:
        failed.append(name)
sys.exit(f"These failed: {', '.join(failed)}." if failed else 0)
