import socket

import pytest

from simstudy import load_results

pytest.importorskip("distributed")


def test_a_cluster_without_the_plugin_files_survives_the_loss_of_a_worker(project, outside):
    project.write("code/helper.py", "SCALE = 2")
    project.write("code/remote.py", """
        import os, time
        import numpy as np
        import psutil
        from helper import SCALE

        def fit(X, y):
            with open(os.environ["CALLS"], "a") as file:
                print(psutil.Process().ppid(), os.path.exists(__file__), file=file)
            while os.path.exists(os.path.join(os.environ["OUTSIDE"], "hold")):
                time.sleep(0.02)
            return np.linalg.lstsq(X, y)[0] + SCALE * np.random.random()

        def first(fit, truth):
            return fit.coef[0]
    """)  # fmt: skip
    project.study(methods={"Mine": "code/remote.py:fit"}, measures=["code/remote.py:first"])
    project.run("local")
    project.calls()

    run, address = project.start_on_a_cluster()
    (project.folder / "code").rename("hidden")  # the run has read it, and the workers never will
    (outside / "hold").touch()
    lost = project.start_dask("worker", address, "--nthreads", 1, "--no-nanny")
    calls = project.folder / "calls"
    project.wait_until(lambda: run.poll() is not None or (calls.exists() and calls.read_text()))
    processes = [lost, *lost.children(recursive=True)]
    lost.kill()
    project.wait_until(lambda: not any(project.is_running(each.pid) for each in processes))
    (outside / "hold").unlink()
    kept = project.start_dask("worker", address, "--nthreads", 1, "--no-nanny")

    _, err = run.communicate(timeout=300)
    assert run.returncode == 0, err
    assert set(project.calls()) == {f"{lost.pid} False", f"{kept.pid} False"}
    assert project.outputs() == project.outputs("local")
    assert len(load_results("out").replications()) == 10


def test_an_unreachable_scheduler_is_a_clear_error(project):
    project.study(methods={"Oracle": {"use": "oracle"}})
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and never listens
        refused = project.cli_run("--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert refused.status == 2
    assert "cannot reach a Dask scheduler at tcp://127.0.0.1" in refused.err
    assert not (project.folder / "out").exists()
