"""Where the compiled kernels are kept. Importing this module does not import numba."""

import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from simstudy.estimators.catalog import method_module
from simstudy.estimators.sources import PACKAGE, module_of, path_of, sources_behind


def ensure_compiled(names: Iterable[str]) -> None:
    """Fill the cache for these methods, before workers start. Next to free where that was done before."""
    for name in names:
        sources = sources_behind(path_of(method_module(name)))
        files = [path for path in sources if b"\n@kernel" in path.read_bytes()]
        if not all(_marker(path).exists() for path in files):
            for path in files:
                import_module(module_of(path))
            import_module("simstudy.estimators.compiling").compile_kernels()


@functools.cache
def cache_folder(source: Path) -> Path:
    """One folder for each version of a file and its imports: numba overlooks edits to a callee elsewhere."""
    code = b"".join(path.read_bytes() for path in sources_behind(source))
    return _root() / f"{source.stem}-{_digest(code + _platform().encode())}"


@contextmanager
def filling(source: Path) -> Iterator[None]:
    """Surrounds the loading of a file's kernels. If they must be compiled, other processes wait for that."""
    if _marker(source).exists():
        yield
        return
    cache_folder(source).mkdir(exist_ok=True)
    with (cache_folder(source) / "lock").open("w") as lock:
        with suppress(ImportError, OSError):  # without locks, each process compiles for itself
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
        _marker(source).touch()


def _marker(source: Path) -> Path:
    """Exists once the file's kernels are cached. numba goes by a file's place and time as well."""
    return cache_folder(source) / f"ready-{_digest(f'{source} {source.stat().st_mtime}'.encode())}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@functools.cache
def _platform() -> str:
    """All that machine code depends on besides its source."""
    from llvmlite import binding

    settings = [os.environ.get(f"NUMBA_{name}") for name in ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")]
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return str([sys.implementation.cache_tag, version("numba"), processor, settings])


@functools.cache
def _root() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    for parent in (
        Path(os.environ.get("NUMBA_CACHE_DIR") or PACKAGE / "__pycache__"),
        user_cache / "simstudy",
    ):
        with suppress(OSError):
            (parent / "kernels").mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=parent / "kernels").close()
            return parent / "kernels"
    # Workers inherit the variable, so a read-only machine compiles once a run and not once a worker.
    os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="simstudy-")
    return _root.__wrapped__()
