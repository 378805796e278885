"""The files in a study's folder that a plug-in could read: all but documents, outputs and tools' own."""

import logging
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from simstudy.plugins.dependencies import digest_now, file_dependency
from simstudy.store.ledger import LEDGER, OUT_OF_DATE
from simstudy.store.manifest import MANIFEST
from simstudy.store.store import STORE

log = logging.getLogger("simstudy")

ARCHIVE_COMMENT = b"simstudy archive"
"""What a zip file that simstudy wrote ends with."""

_DOCUMENTS = """
    .md .markdown .rst .tex .bib .bst .cls .sty .typ .doc .docx .odt .rtf .pptx .pdf .html .rmd .qmd .rnw
    .ipynb .png .jpg .jpeg .svg .eps .aux .bbl .bcf .blg .fdb_latexmk .fls .lof .lot .nav .run.xml .snm
    .synctex.gz .toc .dvi .xdv .ps .lyx .org .adoc .epub .odp .ppt .gif
    readme readme.txt license license.txt citation.cff
"""
_LOGS_AND_DRAFTS = (
    ".log .out .err .rout .swp .swo .bak .tmp ~ # .pyc .ds_store .rhistory .gitignore .gitattributes"
)
_PASSED_OVER = tuple(f"{_DOCUMENTS} {_LOGS_AND_DRAFTS}".split())
_LOCKS_OF_EDITORS = (".#", "~$", ".~lock")
_OF_RESULTS = {MANIFEST, STORE, LEDGER, OUT_OF_DATE, "summary.csv", "comparison.csv"}
_FOLDERS_OF_TOOLS = """
    __pycache__ node_modules .git .hg .svn .jj .idea .vscode .Rproj.user .ipynb_checkpoints .quarto .snakemake
    .dvc .virtual_documents
"""
_SIGNS_OF_A_TOOLS_FOLDER = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}

_MOST_ENTRIES = 20_000
_MOST_READ = 100
_LARGEST_READ = 2**20


def is_document(name: str) -> bool:
    """Whether a file's name is that of a paper, a figure, a log or an editor's draft."""
    return name.lower().endswith(_PASSED_OVER) or name.startswith(_LOCKS_OF_EDITORS)


def nearby_files(folder: str) -> dict[str, str]:
    """A digest of each file, by its name as a dependency.

    The nearest small files are read, so that a comment or a new copy does not count. To keep this quick, the
    others go by their size and time.
    """
    found = {}
    read = 0
    for path, status in _walk(Path(folder)):
        name = file_dependency(path)
        if read < _MOST_READ and status.st_size <= _LARGEST_READ:
            found[name] = digest_now(name, folder, {})
            read += 1
        else:
            found[name] = f"{status.st_size} bytes at {status.st_mtime_ns}"
    return found


def _walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each file's path from the root and its status, nearest first and through links."""
    waiting = deque([""])
    visited = {root.resolve()}
    count = 0
    while waiting and count < _MOST_ENTRIES:
        prefix = waiting.popleft()
        for entry in _entries(root / prefix, is_root=not prefix):
            count += 1
            with suppress(OSError):  # it has just gone, or may not be read
                if entry.is_file():
                    if not is_document(entry.name) and not _is_our_archive(entry):
                        yield prefix + entry.name, entry.stat()
                elif entry.is_dir() and entry.name not in _FOLDERS_OF_TOOLS.split():
                    target = Path(entry).resolve()
                    if target not in visited:
                        visited.add(target)
                        waiting.append(f"{prefix}{entry.name}/")
    if waiting:
        log.info(f"Only the nearest {count:,} files in {root} are watched for changes.")


def _entries(folder: Path, is_root: bool) -> list[os.DirEntry[str]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []
    names = {entry.name for entry in entries}
    if names & _SIGNS_OF_A_TOOLS_FOLDER and not is_root:
        return []
    if folder == Path.home():  # its hidden files are programs' own, and change all the time
        entries = [entry for entry in entries if not entry.name.startswith(".")]
    if MANIFEST in names and names & {STORE, LEDGER}:
        return [entry for entry in entries if entry.name not in _OF_RESULTS]
    return entries


def _is_our_archive(entry: os.DirEntry[str]) -> bool:
    if not entry.name.endswith(".zip"):
        return False
    with Path(entry).open("rb") as file:
        file.seek(-len(ARCHIVE_COMMENT), os.SEEK_END)
        return file.read() == ARCHIVE_COMMENT
