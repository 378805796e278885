"""Run every benchmark, each in a process of its own."""

import subprocess
import sys

statuses = [
    subprocess.call([sys.executable, "-m", f"benchmarks.{name}"])
    for name in ("studies", "in_r", "engine", "fits", "rivals", "real_data", "calibration")
]
sys.exit(any(statuses))
