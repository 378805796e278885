"""`archive`, `diff` and `compact`."""

import io
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.r_support import needs_r


def changes(project, old, new):
    done = project.cli("diff", old, new, "--format", "csv")
    frame = pd.read_csv(io.StringIO(done.out))
    assert done.status == (len(frame) > 0)
    return frame


def test_an_archive_works_where_the_original_is_gone(project):
    project.write("paper/code/fit.py", """
        import numpy as np
        from scaling import scaled
        def fit(X, y):
            if y[0] > 3:
                raise ValueError(__file__)
            return scaled(np.linalg.lstsq(X, y)[0])
    """)  # fmt: skip
    project.write("paper/code/scaling.py", """
        from pathlib import Path
        def scaled(coef):
            return coef * float((Path(__file__).parents[2] / "shared/k.txt").read_text())
    """)  # fmt: skip
    project.write("shared/k.txt", "0.9")
    project.write("paper/private.txt", "unpublished")
    project.write("paper/d.csv", "y,a,b\n" + "".join(f"{k % 7}.5,{k % 3}.1,{k % 5}.2\n" for k in range(30)))
    project.write(
        "paper/s.yaml", "{replications: 9, data: {file: d.csv, response: y}, methods: {A: code/fit.py:fit}}"
    )
    table = project.cli("run", "paper/s.yaml", "--out", "out", "--replications", 20).out
    assert "failed" in table
    listed = project.cli("archive", "out", "s.zip").out.split()
    with zipfile.ZipFile("s.zip") as archive:
        assert archive.namelist() == listed
        archive.extractall("other")
    assert {"README.md", "requirements.txt", "paper/code/scaling.py", "shared/k.txt", "paper/d.csv"} < set(
        listed
    )
    assert not any("private" in name for name in listed)
    assert "numpy==" in Path("other/requirements.txt").read_text()
    stored = "".join(str(pd.read_parquet(path).to_dict()) for path in Path("other").rglob("*.parquet"))
    assert str(project.folder) not in stored + "".join(Path("other", n).read_text("latin-1") for n in listed)
    assert changes(project, "s.zip", "out").empty

    for folder in ("paper", "shared", "out"):
        shutil.rmtree(folder)
    os.chdir("other/paper")
    said = [
        project.cli(*line.partition("#")[0].split()[1:])
        for line in Path("../README.md").read_text().splitlines()
        if line.startswith("simstudy ")
    ]
    assert [each.status for each in said] == [0, 0, 0, 0]
    assert (said[0].out, "20 reused, 0 to compute" in said[-1].err) == (table, True)


def test_reading_an_archive_runs_nothing_and_writes_nowhere_else(project):
    project.code("note('imported')")
    project.run()
    project.cli("archive", "out", "s.zip")
    with zipfile.ZipFile("s.zip", "a") as archive:
        for name in (
            str(project.folder / "escaped.parquet"),
            "results/study/store/../../../../escaped.parquet",
        ):
            archive.writestr(name, "x")
    project.calls()
    assert changes(project, "s.zip", "s.zip").empty
    assert not project.calls()
    assert not list(project.folder.parent.rglob("escaped*"))
    assert project.cli("diff", "own.py", "out").status == 2
    assert "is no archive of simstudy's" in project.cli("archive", "out", "own.py").err


DATA = {"n": 20, "beta": [1, 2, 0]}


def test_diff_gives_each_change_its_paired_error_and_its_cause(project):
    def version(out, code=1, shrink=0.9, names="ABC", **more):
        project.code(f"def coded(X, y):\n    return {code} * ols(X, y)")
        methods = {
            "A": "own.py:coded",
            "B": {"use": "own.py:ols", "shrink": shrink},
            "C": "oracle",
            "D": "oracle",
        }
        project.study(
            methods={name: methods[name] for name in names}, measures=["me"], **{"replications": 40} | more
        )
        project.run(out)

    version("old")
    version("edited", code=0.5, shrink=0.901, names="ABD")
    found = changes(project, "old", "edited")
    assert found.groupby("method")["cause"].unique().str[0].tolist() == [
        "code",
        "parameters",
        "removed",
        "added",
    ]
    assert found["method"][0] == "A"
    old, new = (project.fits(out).query("method == 'B'")["me"] for out in ("old", "edited"))
    row = found.query("method == 'B' and measure == 'me'").iloc[0]
    assert [row.old, row.new, row.mcse] == pytest.approx([old.mean(), new.mean(), (new - old).sem()])
    assert "the best method in me was A and is now B" in project.cli("diff", "old", "edited").out

    version("longer", replications=80)
    assert set(changes(project, "old", "longer")["cause"]) == {"replications"}
    version("noisier", data=DATA | {"error": {"normal": {"sd": 2}}})
    assert set(changes(project, "old", "noisier")["cause"]) == {"data"}


@needs_r
def test_diff_names_an_edit_in_r_beside_another_cause(project):
    for out, factor, replications in (("old", 1, 5), ("new", 0.5, 6)):
        project.write("m.R", f"f <- function(X, y) {factor} * qr.solve(X, y)")
        project.study(methods={"R": "m.R:f"}, replications=replications)
        project.run(out)
    assert set(changes(project, "old", "new").query("measure == 'me_median'")["cause"]) == {
        "code and replications"
    }


def test_compact_says_what_it_will_delete_and_changes_no_number(project):
    project.study(methods={"Old": {"use": "own.py:ols", "shrink": 0.5}})
    project.run()
    project.study()
    for replications in (4, 30, 10):
        project.run(replications=replications)
    files, fits = project.files(), project.fits()
    asked = project.cli("compact", "out")
    assert "delete 10 of designs, methods or measures" in asked.out
    assert project.files() == files
    project.cli("compact", "out", "--yes")
    assert sum(len(pd.read_parquet(file)) for file in project.files()) == 30
    assert np.array_equal(np.stack(project.fits()["coef"]), np.stack(fits["coef"]))
    assert "30 reused, 0 to compute" in project.cli_run("--replications", 30).err


@pytest.mark.parametrize("edited", ["own.py", "study.yaml"])
def test_compact_keeps_the_fits_of_what_is_on_disk(project, edited):
    project.study(methods={"OLS": {"use": "own.py:ols", "shrink": 0.5}})
    project.run(replications=1000)
    text = Path(edited).read_text()
    Path(edited).write_text(text.replace("shrink *", "2 * shrink *").replace("0.5", "0.7"))
    project.run(replications=5)
    Path(edited).write_text(text)
    assert "keep 1,005 fits" in project.cli("compact", "out", "--yes").out
    assert len(project.fits()) == 5
    assert "1,000 reused, 0 to compute" in project.cli_run("--replications", 1000).err
    assert "keep 1,000 fits" in project.cli("compact", "out", "--yes").out


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_an_archive_follows_a_link_to_the_data(project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("disk")
    (elsewhere / "k.txt").write_text("2")
    (elsewhere / "d.csv").write_text("y,a\n" + "".join(f"{k % 7}.5,{k % 3}.1\n" for k in range(30)))
    Path("data").symlink_to(elsewhere)
    project.code("def fit(X, y):\n    return [np.loadtxt('data/k.txt')]")
    project.methods("fit", data={"file": "data/d.csv", "response": "y"})
    project.run()
    done = project.cli("archive", "out", "s.zip")
    assert done.status == 0
    assert {"data/k.txt", "data/d.csv"} < set(done.out.split())


def test_an_archive_that_lacks_a_file_is_not_written(project):
    pd.DataFrame({"k": [1]}).to_parquet("k21.parquet")
    project.code("""
        import pandas as pd
        def fit(X, y):
            return ols(X, y) * (pd.read_parquet(f"k{len(y)}.parquet")["k"][0] if len(y) == 21 else 1)
    """)
    project.methods("fit", grid={"n": [20, 21, 22]}, data=DATA | {"n": "$n"})
    project.run()
    refused = project.cli("archive", "out", "s.zip")
    assert (refused.status, "k21.parquet" in refused.err, "--include" in refused.err) == (2, True, True)
    assert not Path("s.zip").exists()
    assert project.cli("archive", "out", "s.zip", "--include", "k21.parquet").status == 0
    assert "pandas==" in zipfile.ZipFile("s.zip").read("requirements.txt").decode()


def test_nor_is_one_whose_code_reads_the_original(project):
    project.write("k.txt", "1")
    project.code(f"def fit(X, y):\n    return [np.loadtxt({str(project.folder / 'k.txt')!r})] * 3")
    project.methods("fit")
    project.run()
    assert "k.txt, which is outside it" in project.cli("archive", "out", "s.zip").err
    assert project.cli("archive", "out", "s.zip", "--no-checks").status == 0


BUILT_IN_A_FOLDER = {"RECORD": "solver.py,,\n", "direct_url.json": '{"url": "file:///build", "dir_info": {}}'}
INSTALLATIONS = {
    "conda": BUILT_IN_A_FOLDER | {"INSTALLER": "conda"},
    "pip": BUILT_IN_A_FOLDER | {"INSTALLER": "pip"},
    "no list of files": {"top_level.txt": "solver\n"},
}


@pytest.mark.parametrize("installation", INSTALLATIONS)
def test_an_archive_requires_a_package_however_it_was_installed(project, monkeypatch, installation):
    project.write("site-packages/solver.py", "K = 1")
    about = {"METADATA": "Name: solver\nVersion: 1.5\n"} | INSTALLATIONS[installation]
    for name, text in about.items():
        project.write(f"site-packages/solver-1.5.dist-info/{name}", text)
    project.code("import solver\ndef fit(X, y):\n    return [solver.K] * 3")
    project.methods("fit")
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site-packages"), prepend=os.pathsep)
    for words in (("run", "study.yaml", "--out", "out"), ("archive", "out", "s.zip")):
        assert project.start(*words).wait() == 0
    assert "solver==1.5" in zipfile.ZipFile("s.zip").read("requirements.txt").decode()


def test_diff_names_a_damaged_archive(project):
    project.run()
    project.cli("archive", "out", "s.zip", "--no-checks")
    whole = Path("s.zip").read_bytes()
    [fits] = (each for each in zipfile.ZipFile("s.zip").infolist() if each.filename.endswith(".parquet"))
    in_its_content = fits.header_offset + 30 + len(fits.filename) + np.arange(0, fits.compress_size - 2, 97)
    in_its_name = whole.rindex(b"/store/") + 1
    flipped = [
        whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in [*in_its_content, in_its_name]
    ]
    for damaged in [*flipped, whole[: len(whole) // 2], b""]:
        Path("bad.zip").write_bytes(damaged)
        done = project.cli("diff", "bad.zip", "out")
        assert (done.status, "bad.zip" in done.err) == (2, True)
