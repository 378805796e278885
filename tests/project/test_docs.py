"""The examples in the README and the manual really run, and the links lead somewhere.

A page's fenced blocks run in order, in one new folder with copies of configs/ and examples/.

- A block that opens with a comment such as `# study.yaml` is saved under that name, and one that opens with
  `# add to study.yaml` is appended to that file.
- Each line of an `output` block must have been printed by the example before it.
- `<!-- not run -->` before a block exempts it.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from simstudy import load_results
from simstudy.cli import main
from tests.r_support import needs_r

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"# (?P<is_addition>add to )?(?P<name>[\w/]+\.(?:yaml|py|R))\b")
FIRST_TUTORIAL = DOCS / "tutorials/regression.md"
# These go on from the first tutorial. Each has a test of its own, which also checks what it leaves behind.
SEQUELS = [DOCS / "guides/paper.md", DOCS / "guides/referee.md"]
# The manual's `diff` finds changes, and its `replay` repeats a failure.
EXIT_STATUS = {"diff": 1, "replay": 1}


class Reader:
    """Types in a page's examples. Commands run in this process, since starting one each would be slow."""

    def __init__(self, monkeypatch, capfd):
        self._monkeypatch = monkeypatch
        self._capfd = capfd
        self._namespace = {}
        self._printed = ""

    def follow(self, page):
        for exempt, language, code in BLOCK.findall(page.read_text("utf-8")):
            if exempt:
                continue
            file = FILE_NAME.match(code)
            if file:
                self._save(Path(file["name"]), code, file["is_addition"])
            elif language == "python":
                exec(compile(code, page.name, "exec"), self._namespace)
                self._printed = "".join(self._capfd.readouterr())
            elif language == "yaml":
                yaml.compose(code)
            elif language in ("sh", "bash"):
                self._printed = "".join(self._type(line) for line in code.splitlines())
            elif language == "output":
                printed_lines = [line.split() for line in self._printed.splitlines()]
                for line in code.splitlines():
                    assert line.split() in printed_lines, f"{line}\nis not in\n{self._printed}"

    def _save(self, path, code, is_addition):
        path.parent.mkdir(parents=True, exist_ok=True)
        before = path.read_text("utf-8") if is_addition else ""
        path.write_text(before + code, "utf-8")

    def _type(self, line):
        target = re.match(r"make ([a-z-]+)", line)
        if target:
            assert f"\n{target[1]}:" in (ROOT / "Makefile").read_text("utf-8"), line
        if not line.startswith("simstudy "):
            return ""
        command, _, file = line.partition(" > ")
        words = shlex.split(command, comments=True)
        self._monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = self._capfd.readouterr()
        assert (stop.value.code or 0) == EXIT_STATUS.get(words[1], 0), f"{line}\n{err}"
        if file:
            Path(file).write_text(out, "utf-8")
        return out + err


@pytest.fixture
def reader(tmp_path, monkeypatch, capfd):
    for folder in ("configs", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    return Reader(monkeypatch, capfd)


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def with_needs(page):
    has_r = "```r\n# " in page.read_text("utf-8")
    return pytest.param(page, marks=[needs_r] if has_r else [], id=page_id(page))


@pytest.mark.parametrize("page", [with_needs(page) for page in PAGES if page not in SEQUELS])
def test_examples_run(page, reader):
    reader.follow(page)


def test_the_guide_to_a_papers_tables(reader):
    reader.follow(FIRST_TUTORIAL)
    guide = DOCS / "guides/paper.md"
    reader.follow(guide)
    assert not load_results("results/paper").summary()["failed"].any()
    table = Path("results/paper/table.tex").read_text("utf-8")
    assert r"\toprule" in table
    assert r"\textbf" in table
    assert r"\label{tab:paper:ratio}" in Path("results/paper/tables/ratio.tex").read_text("utf-8")
    assert Path("ratio.docx").exists()
    quoted = re.findall(r"\\sim\w+(\{.*?\})", guide.read_text("utf-8"))
    assert quoted
    for key in quoted:
        assert key in Path("results/paper/macros.tex").read_text("utf-8")


def test_the_guide_to_answering_a_referee(reader):
    reader.follow(FIRST_TUTORIAL)
    reader.follow(DOCS / "guides/referee.md")
    changes = Path("changes.md").read_text("utf-8")
    assert "replications" in changes
    assert "added" in changes


def links(page):
    prose = re.sub("`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)", prose):
        yield (page.parent / target).resolve() if target else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")).lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists(), path
        if anchor:
            assert anchor in anchors(path), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert set(others) <= {path for path, _ in links(readme)}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_the_only_results_in_git_are_table_1_and_those_that_a_page_links_to():
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "results", ":!results/table1"]
    files = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    linked = {path for page in PAGES for path, _ in links(page)}
    assert files
    assert [file for file in files if (ROOT / file).resolve() not in linked] == []
