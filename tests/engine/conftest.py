"""A user's project in a temporary folder, run in this process or through the real command."""

import json
import logging
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml

from simstudy import load_results, run_study
from simstudy.cli import main
from simstudy.kinds.regression.context import RegressionData
from simstudy.study.load import load_study

# Every test's own.py starts with this. `note` leaves a line for each call, so that fits can be counted.
PREAMBLE = """
import ctypes, os, random, signal, sys, time, warnings
import numpy as np
from simstudy import Dataset, Estimate, Fit, Sample

def note(text="fit"):
    with open(os.environ["CALLS"], "a") as file:
        print(text, file=file)

def hang():
    # In C, and holding the GIL.
    if sys.platform == "win32":
        ctypes.PyDLL("kernel32").Sleep(600_000)
    ctypes.PyDLL(None).sleep(600)

def segfault():
    import faulthandler
    faulthandler._sigsegv()

def kill_self():
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

def start_program():
    import subprocess
    return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid

def ols(X, y, shrink=1.0):
    note()
    return shrink * np.linalg.lstsq(X, y)[0]
"""

STUDY = {
    "seed": 1,
    "replications": 10,
    "data": {"n": 20, "beta": [1, 2, 0]},
    "methods": {"OLS": {"use": "own.py:ols"}},
}


class Project:
    """Its runs make no fit again as a check, so that calls can be counted, until `checks` is set."""

    checks = False

    def __init__(self, folder, monkeypatch, capfd):
        self.folder, self._monkeypatch, self._capfd = folder, monkeypatch, capfd
        self.processes = []
        self.code("")
        self.study()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), "utf-8")

    def code(self, text):
        self.write("own.py", PREAMBLE + textwrap.dedent(text))

    def study(self, **changes):
        self.write("study.yaml", yaml.safe_dump(STUDY | changes, sort_keys=False))

    def methods(self, *names, **changes):
        self.study(methods={name: {"use": f"own.py:{name}"} for name in names}, **changes)

    def run(self, out="out", jobs=1, **options):
        return run_study("study.yaml", out, jobs=jobs, checks=self.checks, **options)

    def cli(self, *words):
        self._capfd.readouterr()
        self._monkeypatch.setattr(sys, "argv", ["simstudy", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = self._capfd.readouterr()
        return SimpleNamespace(status=ending.value.code, out=out, err=err)

    def cli_run(self, *words, out="out"):
        return self.cli(
            "run",
            "study.yaml",
            "--out",
            out,
            "--jobs",
            1,
            "--checks" if self.checks else "--no-checks",
            *words,
        )

    def start(self, *words, module="simstudy", **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
        options.setdefault("errors", "replace")
        self.processes.append(psutil.Popen([sys.executable, "-m", module, *map(str, words)], **options))
        return self.processes[-1]

    def start_dask(self, *words):
        """A scheduler or a worker, which listens on this machine alone."""
        loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return self.start(*words, *loopback, module="dask", **quiet)

    def start_on_a_cluster(self):
        """A run that has read the study and waits for its first worker, and its scheduler's address."""
        card = self.folder / "scheduler.json"
        self.start_dask("scheduler", "--port", 0, "--scheduler-file", card)
        self.wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        run = self.start("run", "study.yaml", "--out", "out", "--scheduler", address)
        assert "Waiting for a Dask worker" in run.stderr.readline()
        return run, address

    def calls(self):
        """The lines noted since this was last asked."""
        path = self.folder / "calls"
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return lines

    def outputs(self, out="out"):
        return [(self.folder / out / name).read_bytes() for name in ("summary.csv", "table.md", "table.tex")]

    def files(self, out="out"):
        return sorted((self.folder / out).glob("store/*.parquet"))

    def fits(self, out="out"):
        return load_results(out).replications(coefficients=True)

    def data(self, replication, scenario=0):
        return RegressionData(load_study("study.yaml").sections[scenario], None, {}, [])(replication)

    def equals_fresh(self, out="out"):
        shutil.rmtree("afresh", ignore_errors=True)
        run_study("study.yaml", "afresh", jobs=1, checks=False)
        self.calls()
        return self.outputs(out) == self.outputs("afresh")

    @staticmethod
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    @staticmethod
    def wait_until(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    log = logging.getLogger("simstudy")
    for name in ("handlers", "propagate", "level"):  # `main` sets these
        monkeypatch.setattr(log, name, getattr(log, name))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    made = Project(Path(tmp_path), monkeypatch, capfd)
    yield made
    for process in made.processes:
        if process.poll() is None:
            process.kill()
        process.communicate()


@pytest.fixture
def outside(tmp_path_factory, monkeypatch):
    """A folder for a test's signals to its plug-ins, which are no inputs of the study."""
    folder = tmp_path_factory.mktemp("outside")
    monkeypatch.setenv("OUTSIDE", str(folder))
    return folder
