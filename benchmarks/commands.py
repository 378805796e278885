"""The time and the memory of whole processes."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
DATA: dict[str, Any] = {"n": 100, "beta": [1, 1.5, 2, 1], "d": 8, "error": {"t": {"df": 3}}}
SCRIPTS = ("plugins.py", "plugins.R", "estimands.py", "simdesign.R", "in_r.R", "in_r_peers.R")
_SECONDS_BETWEEN_LOOKS = 0.2  # at the memory, which takes time from a command on the same core


@dataclass(frozen=True)
class Cost:
    """What a command took.

    Attributes:
        seconds: By the wall clock.
        megabytes: The sum of the peaks of its processes.
        cpu_seconds: User and system time, of it and of the children that it waited for.
    """

    seconds: float
    megabytes: float
    cpu_seconds: float


def timed(command: list[str], **environment: str) -> Cost:
    """Run a command with these further environment variables, and stop the benchmark if it fails."""
    cpu_before = _cpu_seconds_of_children()
    start = time.perf_counter()
    process = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | ONE_THREAD | environment,
    )
    peak = 0.0
    while process.returncode is None:
        try:
            _, messages = process.communicate(timeout=_SECONDS_BETWEEN_LOOKS)
        except subprocess.TimeoutExpired:
            peak = max(peak, _megabytes(process.pid))
    seconds = time.perf_counter() - start
    harmless = (0, 1) if "diff" in command else (0,)  # its status 1 only says that numbers changed
    if process.returncode not in harmless:
        sys.exit(f"{' '.join(command)} failed:\n{messages}")
    return Cost(seconds, peak, _cpu_seconds_of_children() - cpu_before)


def _cpu_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _megabytes(pid: int) -> float:
    with suppress(OSError, IndexError):  # it has ended, or this is not Linux
        status = Path(f"/proc/{pid}/status").read_text()
        peak_kibibytes = int(status.split("VmHWM:")[1].split()[0])
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return peak_kibibytes * 1024 / 1e6 + sum(_megabytes(int(child)) for child in children.split())
    return 0.0


@contextmanager
def scratch_folder() -> Iterator[None]:
    """Work in a new folder that holds the `SCRIPTS`, with simstudy compiled as installing it does."""
    here = Path(__file__).parent
    compileall.compile_dir(here.parent / "simstudy", quiet=1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for script in SCRIPTS:
            shutil.copy(here / script, script)
        yield


def has_simdesign() -> bool:
    """Whether the first R on the PATH has it. If not, the user is told."""
    command = ["Rscript", "-e", "library(SimDesign)"]
    if shutil.which("Rscript") and subprocess.run(command, capture_output=True).returncode == 0:
        return True
    print("Skipped: SimDesign, which is not installed.", file=sys.stderr)
    return False


@contextmanager
def one_core() -> Iterator[None]:
    """The commands that start within this share one core, on a system that can see to that."""
    if sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def simstudy(*words: object, **environment: str) -> Cost:
    return timed([sys.executable, "-m", "simstudy", *map(str, words)], **environment)


def typical(*words: object, repeats: int = 3) -> Cost:
    """The run with the median time."""
    costs = sorted((simstudy(*words) for _ in range(repeats)), key=lambda cost: cost.seconds)
    return costs[repeats // 2]


def write_study(name: str, replications: int, **keys: Any) -> str:
    """By default, a user's own least squares under t errors. Returns the file's name."""
    study = {"seed": 1, "replications": replications, "data": DATA, "methods": {"LS": "plugins.py:ols"}}
    Path(f"{name}.yaml").write_text(yaml.safe_dump(study | keys))
    return f"{name}.yaml"
