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


def fits_of(project, source, *names, replications=3, **changes):
    """Runs these functions of an R file as methods, and returns their fits by name."""
    project.write("m.R", source)
    project.study(methods={name: f"m.R:{name}" for name in names}, replications=replications, **changes)
    project.run()
    return dict(list(project.fits().groupby("method", observed=True)))
