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
    if path.exists() and not path.is_dir():
        return path
    typed = os.fspath(name)
    bundled = bundled_studies()
    if typed in bundled:
        return bundled[typed]
    neighbours = [str(each) for each in path.parent.glob("*.y*ml")]
    hint = suggestion(typed, [*neighbours, *bundled])
    raise InputError(
        f"there is no study file '{typed}'.{hint} The bundled studies are: {', '.join(bundled)}."
    )
