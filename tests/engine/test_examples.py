import re
import shlex
import shutil
from pathlib import Path

import numpy as np

from simstudy import load_results

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def type_in(project, block):
    said = ""
    for line in block.splitlines():
        command, _, file = line.partition(" > ")
        done = project.cli(*shlex.split(command)[1:])
        assert done.status == 0, done.err
        said += done.out + done.err
        if file:
            project.write(file, done.out)
    return said


def test_the_tutorial(project):
    [code], [study, addition], [first, layout, referee] = (
        blocks("tutorial.md", kind) for kind in ("python", "yaml", "sh")
    )
    project.write("mine.py", code)
    project.write("paper.yaml", study)
    assert "failed" not in type_in(project, first + layout)
    assert r"\toprule" in Path("results/paper/table.tex").read_text()
    assert r"\textbf" in Path("short.tex").read_text()
    project.write("paper.yaml", study + addition)
    [promise] = re.findall(r"The run says `(.*?)`", (ROOT / "docs/tutorial.md").read_text())
    assert promise in type_in(project, referee)


def test_the_worked_example_and_the_commands_on_the_plugins_page(project):
    shutil.copytree(ROOT / "examples", "examples")
    assert "It agrees with the stored fit" in type_in(project, "".join(blocks("plugins.md", "sh")))
    results = load_results("results/hard_threshold")
    assert not results.summary()["failed"].any()
    fits = results.replications(coefficients=True)
    np.testing.assert_allclose(
        fits["largest_error"], np.abs(np.stack(fits["coef"]) - [2, 1, 0, 0, 0]).max(axis=1)
    )

    y, *columns = np.loadtxt("seven.csv", delimiter=",", skiprows=1).T
    [coef] = fits.query("method == 'Threshold' and spread == 1 and cut == 2 and replication == 7")["coef"]
    np.testing.assert_allclose(coef[coef != 0], np.linalg.lstsq(np.transpose(columns)[:, coef != 0], y)[0])
