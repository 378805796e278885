import json
import socket
import subprocess

import pytest

from simstudy import load_results

pytest.importorskip("distributed")

QUIET = {"module": "dask", "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def test_a_cluster_without_the_plugin_files_survives_the_loss_of_a_worker(project):
    project.write("code/helper.py", "PAUSE = 0.03")
    project.write("code/remote.py", """
        import os, time
        import numpy as np
        from helper import PAUSE

        def fit(X, y):
            time.sleep(PAUSE)
            with open(os.environ["CALLS"], "a") as file:
                print(os.getppid(), os.path.exists(__file__), file=file)
            return np.linalg.lstsq(X, y)[0] + np.random.random()

        def first(fit, truth):
            return fit.coef[0]
    """)  # fmt: skip
    project.study(
        methods={"Mine": {"use": "code/remote.py:fit"}}, measures=["code/remote.py:first"], replications=80
    )
    project.run("local", jobs=2)
    project.calls()

    card = project.folder / "scheduler.json"
    project.start("scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", card, **QUIET)
    project.wait_until(lambda: card.exists() and card.read_text().endswith("}"))
    address = json.loads(card.read_text())["address"]
    run = project.start("run", "study.yaml", "--out", "out", "--scheduler", address)
    assert "Waiting for a Dask worker" in run.stderr.readline()
    (project.folder / "code").rename("hidden")  # the run has read it, and the workers never will
    workers = [
        project.start("worker", address, *LOOPBACK, "--nthreads", 1, "--no-nanny", **QUIET) for _ in "12"
    ]

    calls = project.folder / "calls"
    project.wait_until(lambda: run.poll() is not None or (calls.exists() and calls.read_text()))
    assert run.poll() is None, run.stderr.read()
    busy = int(calls.read_text().split()[0])
    next(worker for worker in workers if worker.pid == busy).kill()
    _, err = run.communicate(timeout=120)
    assert run.returncode == 0, err
    assert set(project.calls()) == {f"{worker.pid} False" for worker in workers}
    assert project.outputs() == project.outputs("local")
    assert len(load_results("out").replications()) == 80


def test_an_unreachable_scheduler_is_a_clear_error(project):
    project.study(methods={"Oracle": {"use": "oracle"}})
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and never listens
        refused = project.cli_run("--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert refused.status == 2
    assert "cannot reach a Dask scheduler at tcp://127.0.0.1" in refused.err
    assert not (project.folder / "out").exists()
