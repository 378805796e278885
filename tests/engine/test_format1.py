"""What the first release stored opens whole, and its data sections keep their draws."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simstudy import load_results

STORED = Path(__file__).parents[1] / "stores/format1"


def assert_same_summary(results, folder):
    now, then = (
        pd.read_csv(io.StringIO(results.summary().to_csv(index=False))),
        pd.read_csv(folder / "out/summary.csv"),
    )
    pd.testing.assert_frame_equal(now.drop(columns="mcse"), then.drop(columns="mcse"), rtol=1e-9)


@pytest.mark.parametrize("name", ["first", "awkward", "designs"])
def test_a_store_opens_unchanged_and_without_its_plugins(tmp_path, name):
    shutil.copytree(STORED / name / "out", tmp_path / "out")
    assert_same_summary(load_results(tmp_path / "out"), STORED / name)
    assert json.loads((tmp_path / "out/manifest.json").read_text())["simstudy_format"] == 1


def test_every_field_of_every_fit_is_kept():
    then = pd.read_json(STORED / "awkward/replications.json", precise_float=True)
    now = load_results(STORED / "awkward/out").replications(coefficients=True)
    assert set(then["status"]) == {"ok", "error", "crash", "timeout", "no data"}
    now = pd.read_json(io.StringIO(now.to_json(orient="records", double_precision=15)), precise_float=True)
    fitted = then["status"] == "ok"
    pd.testing.assert_frame_equal(now[then.columns][fitted], then[fitted], rtol=1e-9)
    pd.testing.assert_frame_equal(*(each[["n", "replication", "status", "message"]] for each in (now, then)))


@pytest.mark.parametrize("name", ["first", "awkward"])
def test_its_fits_are_reused_and_reproduced(project, name):
    shutil.copytree(STORED / name, project.folder, dirs_exist_ok=True)
    project.checks = True
    assert "reused, 0 to compute" in project.cli_run().err
    project.cli("compact", "out", "--yes")
    assert_same_summary(load_results("out"), STORED / name)
    assert project.cli("verify", "out", "--jobs", 1, "--sample", 2).status == 0


def test_released_designs_and_methods_keep_their_random_streams(project):
    shutil.copytree(STORED / "designs", project.folder, dirs_exist_ok=True)
    project.run("again")
    for column in ("coef", "me"):
        np.testing.assert_allclose(
            *(np.stack(project.fits(out)[column]) for out in ("again", "out")), rtol=1e-9
        )
