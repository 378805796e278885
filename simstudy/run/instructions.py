"""The README and the requirements of an archive."""

import re
import shlex
from pathlib import Path

from simstudy.plugins.dependencies import Dependencies
from simstudy.store.manifest import library_versions
from simstudy.store.store import STORE, Store
from simstudy.study.document import read_document
from simstudy.study.model import Study

_README = """\
# {name}

A Monte Carlo study, packed by simstudy {version}. Its tables are in `{results}`.

To check it, install simstudy {version} under Python {python}, and then:

```sh
pip install -r {requirements}
{change_folder}simstudy table {out}    # prints the table from the stored fits
simstudy report {out}   # draws the figures
simstudy verify {out}   # makes some fits again, and compares
simstudy run {arguments}   # fits only what is missing
```

`verify` and `run` run the study's own code, and the others do not. With other versions of the libraries
that this code imports, `run` fits it again.{r_packages}

## Files

{files}
- the stored fits, under `{results}/{store}`
"""


def write_instructions(root: Path, store: Store) -> None:
    """Write both files into the top folder of an archive.

    Args:
        root: That folder, which holds all the other files already.
        store: The archive's own store.
    """
    study = store.study
    rows = store.current.counted
    needs = dict(study.inputs)
    for dependencies in store.dependencies(rows):
        needs |= dependencies
    used = store.versions(rows) or library_versions()
    versions = {name: each.rpartition(", ")[2] for name, each in used.items()} | _of_kind("package", needs)
    python = versions.pop("python")
    version = versions.pop("simstudy")

    requirements = _free_name(root, "requirements.txt")
    lines = [f"{name}=={each}\n" for name, each in sorted(versions.items()) if each != "unknown"]
    (root / requirements).write_bytes("".join(lines).encode())

    inside = Path(study.folder).relative_to(root)
    files = (file for file in root.rglob("*") if file.is_file() and store.folder / STORE not in file.parents)
    names = sorted(file.relative_to(root).as_posix() for file in files)
    change_folder = f"cd {shlex.quote(inside.as_posix())}\n" if inside.parts else ""
    text = _README.format(
        name=study.name,
        version=version,
        python=python,
        results=store.folder.relative_to(root).as_posix(),
        store=STORE,
        requirements=requirements,
        change_folder=change_folder,
        out=shlex.quote(f"results/{study.name}"),
        arguments=_arguments_of_run(study),
        r_packages=_sentence_on_r(needs),
        files="\n".join(f"- `{name}`" for name in names),
    )
    if study.is_imported:
        text = re.sub(r"simstudy verify .*\n", "", text)
    (root / _free_name(root, "README.md")).write_bytes(text.encode())


def _of_kind(kind: str, needs: Dependencies) -> dict[str, str]:
    prefix = f"{kind} "
    return {name.removeprefix(prefix): digest for name, digest in needs.items() if name.startswith(prefix)}


def _free_name(root: Path, name: str) -> str:
    """The study may read a file of this name, which then keeps it."""
    return f"simstudy-{name}" if (root / name).exists() else name


def _arguments_of_run(study: Study) -> str:
    typed = read_document(Path(study.folder, study.file)).content.get("replications")
    if study.replications.mcse or study.is_imported or typed == study.replications.max:
        return shlex.quote(study.file)
    return f"{shlex.quote(study.file)} --replications {study.replications.max}"


def _sentence_on_r(needs: Dependencies) -> str:
    packages = [f"{name} {version}" for name, version in sorted(_of_kind("R", needs).items())]
    if packages:
        return f" It needs R with these packages: {', '.join(packages)}."
    if any(name.endswith((".R", ".r")) for name in needs):
        return " It needs R."
    return ""
