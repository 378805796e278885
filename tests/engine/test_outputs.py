"""We replace only files that we wrote, and outputs that no longer match the code say so."""

from pathlib import Path

import pytest

from simstudy.errors import InputError


@pytest.mark.parametrize("name", ["table.tex", "macros.tex", "summary.csv"])
def test_a_users_own_file_is_never_replaced(project, name):
    project.write(f"paper/{name}", "mine")
    refused = project.cli_run(out="paper")
    assert (refused.status, "was not written by simstudy" in refused.err) == (2, True)
    assert [path.read_text() for path in Path("paper").iterdir()] == ["mine"]
    assert not project.calls()


def test_nor_is_an_output_that_was_edited_or_a_figure_of_the_same_name(project):
    project.study(figures={"mine": {}})
    project.run()
    project.write("out/figures/mine.pdf", "mine")
    assert project.cli("report", "out").status == 2
    project.write("out/table.tex", "mine")
    with pytest.raises(InputError, match="has been edited since"):
        project.run()
    assert Path("out/table.tex").read_text() == Path("out/figures/mine.pdf").read_text() == "mine"


def test_a_folder_belongs_to_one_study(project):
    for folder, n in (("low", 10), ("high", 20)):
        project.write(
            f"{folder}/study.yaml",
            f"{{replications: 2, data: {{n: {n}, beta: [1]}}, methods: {{A: oracle}}}}",
        )
    assert project.cli("run", "low/study.yaml").status == 0
    before = project.outputs("results/study")
    refused = project.cli("run", "high/study.yaml")
    assert (refused.status, "`name`" in refused.err, "--out" in refused.err) == (2, True, True)
    assert project.outputs("results/study") == before


def test_an_older_run_does_not_overwrite_a_corrected_ones_tables(project):
    waiting = """
        def fit(X, y):
            note()
            while not os.path.exists("go"):
                time.sleep(0.02)
            return [9, 9, 9]
    """
    project.code(waiting)
    project.methods("fit")
    older = project.start("run", "study.yaml", "--out", "out", "--jobs", 1)
    project.wait_until(Path("calls").exists)
    project.code("def fit(X, y):\n    return ols(X, y)")
    project.run()
    corrected = project.outputs()
    project.write("go", "")
    assert "a later run has taken over" in older.communicate()[1]
    assert project.outputs() == corrected
    assert project.fits()["me"].max() < 9


def test_old_numbers_are_said_to_be_out_of_date(project):
    project.run()
    project.cli("report", "out")
    assert "out of date" not in project.cli("table", "out").out.lower()
    Path("own.py").write_text(Path("own.py").read_text().replace("shrink *", "2 *"))
    assert "since these fits were made, own.py changed" in " ".join(project.cli("table", "out").out.split())
    project.cli_run("--shard", "1/2")
    for name in ("table.md", "table.tex", "macros.tex", "summary.csv", "report.html"):
        assert not Path("out", name).exists()
        assert Path("out/out-of-date", name).exists()
    assert not list(Path("out/figures").iterdir())
    project.run()
    assert project.equals_fresh()
    project.cli("report", "afresh")
    assert {path.name for path in Path("out").iterdir()} == {path.name for path in Path("afresh").iterdir()}


def test_so_are_those_of_an_edit_that_was_undone_although_nothing_is_fitted(project):
    project.run()
    code = Path("own.py").read_text()
    Path("own.py").write_text(code.replace("shrink *", "2 *"))
    project.run()
    Path("own.py").write_text(code)
    assert "5 reused, 0 to compute" in project.cli_run("--shard", "1/2").err
    assert not Path("out/table.tex").exists()


def test_the_files_of_a_renamed_figure_or_table_go(project):
    project.study(figures={"old": {}}, tables={"old": {}})
    project.run()
    project.cli("report", "out")
    project.write("out/figures/photo.png", "mine")
    project.study(figures={"new": {}}, tables={"new": {}})
    project.run()
    names = {path.name for path in [*Path("out/figures").iterdir(), *Path("out/tables").iterdir()]}
    assert names == {"new.pdf", "new.png", "photo.png", "new.md", "new.tex"}
