"""For tests that need R."""

import subprocess
from functools import cache

import pytest

from simstudy.plugins.r.installed import find_rscript

needs_r = pytest.mark.skipif(not find_rscript(), reason="needs R")


@cache
def _installed():
    return run_r("cat(.packages(all.available = TRUE))").split()


def need(*packages):
    if missing := [package for package in packages if package not in _installed()]:
        pytest.skip(f"needs the R packages {', '.join(missing)}")


def run_r(code):
    """What plain R prints, with no part of simstudy in between."""
    done = subprocess.run([find_rscript(), "-"], input=code, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
