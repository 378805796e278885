"""The examples in the README and the manual really run.

A page's fenced blocks run in order, in one new folder with a copy of configs/. A block that opens with a
comment such as `# study.yaml` is saved under that name. `<!-- not run -->` before a block exempts it.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"# ([\w/]+\.(?:yaml|py))\b")


def run_commands(script):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for line in script.replace("\\\n", " ").splitlines():
        command = line.removeprefix("$ ")
        if target := re.match(r"make ([a-z-]+)", command):
            assert f"\n{target[1]}:" in (ROOT / "Makefile").read_text(), command
        elif command.startswith("simstudy "):
            done = subprocess.run(command, shell=True, capture_output=True, text=True, env=environment)
            assert done.returncode == 0, f"{command}\n{done.stderr}"


# The tutorial has a test of its own, which also checks what each step leaves behind.
@pytest.mark.parametrize("page", [p for p in PAGES if p.name != "tutorial.md"], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for exempt, language, code in BLOCK.findall(page.read_text("utf-8")):
        if exempt:
            continue
        if name := FILE_NAME.match(code):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(code, "utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "yaml":
            yaml.compose(code)
        elif language in ("sh", "bash", "console"):
            run_commands(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub("`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
