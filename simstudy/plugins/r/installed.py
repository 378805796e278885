"""Where R and its packages are on this machine."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

HOW_TO_GET_R = (
    "Install it from r-project.org, with `apt-get install r-base-core`, or with "
    "`conda install -c conda-forge r-base`. If it is installed, put Rscript on the PATH or set R_HOME."
)


def find_rscript() -> str | None:
    """The first Rscript on the PATH. R's installer for Windows does not put it there, so look further."""
    if found := shutil.which("Rscript"):
        return found
    for home in _homes():
        if found := shutil.which("Rscript", path=Path(home, "bin")):
            return found
    return None


def _homes() -> Iterator[str | Path]:
    if "R_HOME" in os.environ:
        yield os.environ["R_HOME"]
    if sys.platform == "win32":
        import winreg

        for root in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with suppress(OSError), winreg.OpenKey(root, r"Software\R-core\R") as key:
                yield winreg.QueryValueEx(key, "InstallPath")[0]
    # The installer's default folders, for all users and for one.
    for variable, folder in (("ProgramFiles", "R"), ("LOCALAPPDATA", "Programs/R")):
        if variable in os.environ:
            yield from sorted(Path(os.environ[variable], folder).glob("R-*"), key=_version, reverse=True)


def _version(home: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", home.name)]


def installed_packages(libraries: Iterable[str]) -> dict[str, str]:
    """Each package's version, a space, and when it was built. R need not be started to read these.

    Args:
        libraries: Folders of packages, in the order in which R searches them.
    """
    found: dict[str, str] = {}
    for library in libraries:
        for description in sorted(Path(library).glob("*/DESCRIPTION")):
            fields = dict(re.findall(r"^(Version|Built): *(.*)", description.read_text("latin-1"), re.M))
            if "Built" in fields:  # or it is only the source of a package
                found.setdefault(description.parent.name, f"{fields['Version']} (built {fields['Built']})")
    return found
