"""Runs through the real command, on Linux and on Windows alike."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from simstudy import load_results
from simstudy.errors import shell_command

WINDOWS = sys.platform == "win32"

# Windows cannot send Ctrl-C to one process, so this program presses it for itself.
PRESS_CTRL_C = """
import os, signal, threading, time
from simstudy.cli import main

def press():
    while not os.path.exists(os.environ["CALLS"] + ".press"):
        time.sleep(0.02)
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=press, daemon=True).start()
main()
"""


@pytest.mark.parametrize("how", ["ctrl_c", "terminate", "kill"])
def test_nothing_outlives_a_run_and_the_same_command_resumes(project, outside, how):
    project.code("""
        def stalls(X, y):
            stall = os.path.join(os.environ["OUTSIDE"], "stall")
            if len(y) == 30 and os.path.isdir(stall):
                os.mkdir(os.path.join(stall, f"{os.getpid()} {start_program()}"))
                hang()
            return ols(X, y)
    """)
    project.methods("stalls", grid={"n": [20, 30]}, data={"n": "$n", "beta": [1, 2, 0]})
    project.write("press.py", PRESS_CTRL_C)
    stall = outside / "stall"
    stall.mkdir()
    temporary = outside / "temporary"
    temporary.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    process = project.start("run", "study.yaml", "--out", "out", "--jobs", 2, module="press", env=environment)
    project.wait_until(lambda: any(stall.iterdir()) and project.files())
    pids = [int(pid) for entry in stall.iterdir() for pid in entry.name.split()]
    pids += [child.pid for child in process.children(recursive=True)]
    if how == "ctrl_c":
        project.write("calls.press", "")
    else:
        getattr(process, how)()
    project.wait_until(lambda: not any(map(project.is_running, pids)))
    _, err = process.communicate()
    assert process.returncode != 0
    assert "Traceback" not in err
    if how == "ctrl_c":
        assert (process.returncode, "run again" in err) == (130, True)
    if how == "ctrl_c" or not WINDOWS:
        project.wait_until(lambda: not any(temporary.glob("simstudy-*")))

    assert "unfinished" in project.cli("table", "out").out.lower()
    kept = len(load_results("out").replications())
    shutil.rmtree(stall)
    project.calls()
    project.run()
    assert len(project.calls()) == 20 - kept < 20
    assert project.equals_fresh()


@pytest.mark.skipif(WINDOWS, reason="signals are POSIX's")
def test_ctrl_c_in_a_terminal_reaches_the_run_and_fails_no_fit(project):
    project.code("def stalls(X, y):\n    note()\n    time.sleep(600)")
    project.methods("stalls")
    project.write("press.py", PRESS_CTRL_C)
    process = project.start("run", "study.yaml", "--out", "out", module="press", start_new_session=True)
    project.wait_until(Path("calls").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, project.files()) == (130, [])


def test_a_crash_or_a_hang_costs_one_fit_of_one_method(project):
    project.code("""
        def draw(rng):
            return Sample(rng.integers(3, size=1), {"mean": 0})

        def wild(data):
            match data[0]:
                case 1:
                    segfault()
                case 2:
                    os._exit(3)
            return 1

        def before(data):
            return data[0]

        after = before
    """)
    project.methods("before", "wild", "after", data={"use": "own.py:draw"}, replications=6)
    fits = dict(list(project.run().replications().groupby("method")))
    drawn = fits["before"]["estimate[mean]"].tolist()
    assert {1, 2} <= set(drawn)
    assert fits["after"]["estimate[mean]"].tolist() == drawn
    assert fits["wild"]["status"].tolist() == ["crash" if value in (1, 2) else "ok" for value in drawn]
    assert "exited with status 3" in fits["wild"]["message"].iloc[drawn.index(2)]

    project.code("""
        def stuck(X, y):
            note(start_program())
            hang()
    """)
    project.methods("stuck", replications=1, timeout=2)
    assert project.run("hung").replications()["status"].tolist() == ["timeout"]
    programs = project.calls()
    project.wait_until(lambda: not any(project.is_running(int(pid)) for pid in programs))


@pytest.mark.skipif(WINDOWS, reason="only POSIX forks")
def test_a_fork_that_lives_on_does_not_hide_a_crash(project):
    project.code("""
        def forks(X, y):
            if os.fork() == 0:
                time.sleep(600)
            os._exit(3)
    """)
    project.methods("forks", replications=1)
    assert project.run().replications()["status"].tolist() == ["crash"]


def test_a_plugin_may_read_its_input_and_python_may_print_as_it_starts(project, monkeypatch, outside):
    (outside / "sitecustomize.py").write_text("print('welcome', end='', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(outside), prepend=os.pathsep)
    project.code("def nosy(X, y):\n    return [len(sys.stdin.read()), len(os.read(0, 9)), 1]")
    project.methods("nosy", replications=2)
    assert project.run().replications(coefficients=True)["coef"].map(list).tolist() == [[0, 0, 1]] * 2


def test_one_process_describes_the_plugins_and_then_fits(project):
    project.code("note(f'loaded in {os.getpid()}')")
    process = project.start("run", "study.yaml", "--jobs", 1)
    process.communicate()
    assert process.returncode == 0
    assert len({line for line in project.calls() if line.startswith("loaded")}) == 1


def test_every_command_works_with_spaces_accents_and_an_old_code_page(project):
    project.write("mes données/méthode à moi.py", """
        import numpy as np

        def fit(X, y):
            print("β ≈ 1")
            if y[0] > 0:
                raise ValueError("β est trop grand")
            return np.linalg.lstsq(X, y)[0]
    """)  # fmt: skip
    project.write("mes données/étude.yaml", """
        seed: 1
        replications: 6
        grid: {taille: {très grand: 30, "*": 20}}
        data: {n: $taille, beta: [1, 2, 0]}
        methods: {Régression β: "méthode à moi.py:fit"}
    """)  # fmt: skip
    environment = os.environ | {"PYTHONIOENCODING": "cp850", "PYTHONUTF8": "0"}

    def command(*words, status=0):
        process = project.start(*words, env=environment)
        out, err = process.communicate()
        assert process.returncode == status, err
        return out

    study, out = "mes données/étude.yaml", "résultats finaux"
    assert "2 scenarios" in command("check", study, "--out", out)
    table = command("run", study, "--out", out, "--jobs", 2)
    assert "Régression β" in table
    assert command("table", out) == table
    fits = load_results(out).replications()
    assert set(fits["message"].dropna()) - {""} == {"ValueError: β est trop grand"}
    replication = fits.query("status == 'ok' and taille == '*'")["replication"].iloc[0]
    assert "It agrees" in command("replay", out, "--where", "taille=*", "--replication", replication)
    assert "Verified" in command("verify", out)
    command("archive", out, "à garder.zip")
    command("diff", "à garder.zip", out)
    command("compact", out, "--yes")
    command("report", out)
    assert "Régression β" in Path(out, "report.html").read_text("utf-8")
    command("init", "mes données/nouvelle étude.yaml")


WORDS = ["plain", "two words", "é=1,5", "it's", "a&b", "(1)", "back\\slash", "*", "<|>", ""]


def test_a_suggested_command_can_be_pasted_into_this_shell(project):
    project.write("echo.py", "import sys; print(ascii(sys.argv[1:]))")
    words = WORDS if WINDOWS else [*WORDS, "$t_3$", '"']
    line = shell_command([sys.executable, "echo.py", *words])
    assert subprocess.check_output(line, shell=True, text=True).strip() == ascii(words)


def test_what_powershell_would_expand_is_quoted_its_way():
    words = ["--method", "$t_3$ isn't", "a b"]
    assert shell_command(words, "win32") == """--method '$t_3$ isn''t' "a b\""""
    assert shlex.split(shell_command(words, "linux")) == words
