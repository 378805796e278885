"""Run every benchmark, each in a process of its own."""

import subprocess
import sys

statuses = [
    subprocess.call([sys.executable, "-m", f"benchmarks.{name}"])
    for name in ("engine", "fits", "calibration")
]
sys.exit(any(statuses))
