"""Find a study: a file, or one of those that come with the package."""

import os
from pathlib import Path

from simstudy.errors import InputError, suggestion

_PACKAGE = Path(__file__).resolve().parents[1]

# A wheel carries the checkout's configs/ inside the package.
BUNDLED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def bundled_studies() -> dict[str, Path]:
    """The studies that come with the package, by name."""
    return {path.stem: path for path in sorted(BUNDLED.glob("*.yaml"))}


def find_study(name: str | os.PathLike[str]) -> Path:
    """The file at this path or, if there is none, the bundled study of this name."""
    path = Path(name)
    if path.suffix in (".py", ".R", ".r"):
        raise InputError(f"{path} is code. Name the YAML file that uses it; `simstudy init` writes one.")
    if path.exists() and not path.is_dir():
        return path
    typed = os.fspath(name)
    bundled = bundled_studies()
    if typed in bundled:
        return bundled[typed]
    neighbours = {str(each.with_suffix("")): each for each in path.parent.glob("*.y*ml")}
    if path.is_dir():
        hint = " That is a folder. Name the study's YAML file."
    elif typed in neighbours:
        hint = f" Did you mean '{neighbours[typed]}'?"
    else:
        hint = suggestion(typed, [*map(str, neighbours.values()), *bundled])
    raise InputError(
        f"there is no study file '{typed}'.{hint} The bundled studies are: {', '.join(bundled)}."
    )
