"""The package works once installed. These tests need the package index: `make test-install`."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
FIT_IN_PYTHON = """
import pandas, simstudy
data = pandas.read_csv("data.csv")
for regressor in (simstudy.MTELasso, simstudy.LADLasso):
    model = regressor().fit(data[["x", "g"]], data["y"])
    print(model.summary())
    assert model.score(data[["x", "g"]], data["y"]) > 0.99
"""


@pytest.mark.install
@pytest.mark.parametrize("resolution", ["highest", "lowest-direct"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package(source, resolution, tmp_path):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    if source == "wheel":
        run(UV, "build", "--quiet", "--out-dir", tmp_path, ROOT)
        package = next(tmp_path.glob("*.whl"))
    else:
        package = f"git+{ROOT.as_uri()}"
    run(UV, "venv", "--quiet", "--python", sys.executable, "env")
    python, simstudy = tmp_path / "env/bin/python", tmp_path / "env/bin/simstudy"
    # Naming pyproject.toml makes our dependencies direct ones, which are those that the resolution lowers.
    run(
        UV,
        "pip",
        "install",
        "--python",
        python,
        "--resolution",
        resolution,
        "--only-binary",
        ":all:",
        "-r",
        ROOT / "pyproject.toml",
    )
    run(UV, "pip", "install", "--python", python, package)

    # Typer before 0.18 lets a missing argument through to the command, if Click is recent.
    assert subprocess.run([simstudy, "table"], capture_output=True, check=False).returncode == 2

    run(simstudy, "run", "table1")
    rows = list(csv.DictReader((tmp_path / "results/table1/summary.csv").read_text().splitlines()))
    assert [float(row["value"]) > 0.96 for row in rows if row["measure"] == "csr"] == [True] * 6
    run(simstudy, "report", "results/table1")
    assert "Proposed" in (tmp_path / "results/table1/report.html").read_text("utf-8")

    installed = next(tmp_path.glob("env/lib/*/site-packages/simstudy"))
    assert "driver.R" in {path.name for path in installed.rglob("*")}
    run(simstudy, "table", "results/table1", "--output", "table.docx")
    run(simstudy, "run", ROOT / "examples/size_and_power/study.yaml", "--replications", "9")
    run(simstudy, "archive", "results/size_and_power", "study.zip")
    assert run(simstudy, "diff", "study.zip", "results/size_and_power") == "No number changed.\n"

    lines = [f"{x}.5,{'ab'[x % 2]},{2 * x + 9 * (x % 2) + x * 7 % 11 / 10}\n" for x in range(60)]
    (tmp_path / "data.csv").write_text("x,g,y\n" + "".join(lines))
    options = ["--response", "y", "--format", "json", "--figure", "fit.png", "--weights", "weights.csv"]
    fit = json.loads(run(simstudy, "fit", "data.csv", *options))
    assert fit["coefficients"] == pytest.approx({"x": 2, "g[b]": 9}, abs=0.2)
    run(python, "-c", FIT_IN_PYTHON)
