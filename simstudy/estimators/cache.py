"""Where the compiled kernels are kept. Importing this module does not import numba."""

import functools
import hashlib
import os
import sys
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent
KERNEL_SOURCES = sorted((_PACKAGE / "kernels").glob("[!_]*.py"))


@functools.cache
def cache_folder() -> Path:
    """One folder per version of all the kernels: numba overlooks edits to a callee in another file."""
    sources = b"".join(path.read_bytes() for path in [_PACKAGE / "compiling.py", *KERNEL_SOURCES])
    name = f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}"
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    for parent in (
        Path(os.environ.get("NUMBA_CACHE_DIR") or _PACKAGE / "__pycache__"),
        user_cache / "simstudy",
    ):
        try:
            (parent / name).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=parent / name).close()
        except OSError:
            continue
        return parent / name
    # Workers inherit the variable, so a read-only machine compiles once a run and not once a worker.
    os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="simstudy-")
    return cache_folder.__wrapped__()


def ensure_compiled() -> None:
    """Fill the cache, for workers that are about to start. Next to free where that was done before."""
    installation = hashlib.sha256(f"{_PACKAGE} {KERNEL_SOURCES[0].stat().st_mtime}".encode()).hexdigest()[:8]
    marker = cache_folder() / f"ready-{sys.implementation.cache_tag}-{version('numba')}-{installation}"
    if not marker.exists():
        import_module("simstudy.estimators.compiling").compile_kernels()
        marker.touch()
