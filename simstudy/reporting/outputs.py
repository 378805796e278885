"""The files of a results folder that go into a paper. Only those that simstudy wrote are ever replaced."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from simstudy.analysis.summary import SUMMARY_COLUMNS, Summary
from simstudy.errors import InputError
from simstudy.records.keys import content_key, digest_bytes
from simstudy.reporting.formats import Table, csv_text, render
from simstudy.reporting.macros import render_macros
from simstudy.reporting.published import comparison_csv, comparison_table
from simstudy.reporting.tables import build_table, study_selections
from simstudy.store.files import write_atomically
from simstudy.store.folder import Folder
from simstudy.study.model import Study
from simstudy.study.schema import MAIN_TABLE

LEDGER = "simstudy-outputs.json"
REPORT = "report.html"

_OUT_OF_DATE = "Out of date: the study is being run again, or that run did not finish."
_NOTICE_FILE, _OLD_SUMMARY = "OUT-OF-DATE.txt", "summary.out-of-date.csv"
_NOTICES = {
    "macros.tex": rf"\PackageWarning{{simstudy}}{{{_OUT_OF_DATE}}}%",
    ".tex": rf"\par\noindent\textbf{{{_OUT_OF_DATE}}}\par",
    ".md": f"**{_OUT_OF_DATE}**\n",
    ".html": f"<p><strong>{_OUT_OF_DATE}</strong></p>",
}
_OUR_NAME = re.compile(r"(tables/|figures/)?\w[\w.-]*")
_FIGURES = 10  # Processors differ in the last few of a double's 16.


def render_summary(summary: Summary) -> str:
    rows = (
        (*row[:-4], *(float(f"{number:.{_FIGURES}g}") for number in row[-4:-2]), *row[-2:])
        for row in summary.rows()
    )
    return csv_text([[*summary.study.factors, *SUMMARY_COLUMNS], *rows])


def _table_stem(name: str) -> str:
    return "table" if name == MAIN_TABLE else f"tables/{name}"


def _run_names(study: Study) -> list[str]:
    tables = [
        f"{_table_stem(name)}.{suffix}" for name in {MAIN_TABLE, *study.tables} for suffix in ("md", "tex")
    ]
    return [
        "summary.csv",
        "macros.tex",
        *sorted(tables),
        *["comparison.md", "comparison.csv"] * bool(study.published),
    ]


def _is_of_report(name: str) -> bool:
    return name == REPORT or name.startswith("figures/")


def _notice(name: str) -> bytes:
    notice = _NOTICES.get(name) or _NOTICES.get(Path(name).suffix)
    return f"{notice}\n".encode() if notice else b""


def _digest(name: str, content: bytes) -> str:
    """Of a file as it was written, whatever git has done to its line ends and whether or not it is marked."""
    return digest_bytes(content.replace(b"\r\n", b"\n").removeprefix(_notice(name)))


class Outputs:
    """The ledger has the digests that each of our files may have, and what the report was made from."""

    def __init__(self, folder: Folder) -> None:
        self.path = folder.path
        self._files: dict[str, list[str]] = {}
        self._report_basis = ""
        self._read_ledger()
        self._is_marked = False
        if folder.converted is not None and folder.study and not self._files:  # format 1 kept no ledger
            page = self._content(REPORT) or b""
            figures = [
                f"figures/{name.decode()}.{suffix}"
                for name in re.findall(rb">figures/([\w-]+)\.pdf<", page)
                for suffix in ("pdf", "png")
            ]
            names = [*_run_names(folder.study), REPORT, *figures]
            self._files = {
                name: [_digest(name, content)]
                for name in names
                if (content := self._content(name)) is not None
            }

    @property
    def has_report(self) -> bool:
        return any(_is_of_report(name) and (self.path / name).exists() for name in self._files)

    def check_ownership(self, study: Study) -> None:
        self._refuse_others([*_run_names(study), *filter(_is_of_report, self._files)])

    def keep_ledger(self) -> None:
        """Before a folder of format 1 stops being one."""
        if self._files and not (self.path / LEDGER).exists():
            self._write_ledger()

    def mark_out_of_date(self, numbers_are_wrong: bool) -> None:
        """Until the next `write`. A CSV file cannot hold a notice, so one with wrong numbers is renamed."""
        ours = (
            {}
            if self._is_marked
            else {name: content for name in self._files if (content := self._our_content(name))}
        )
        for name, content in ours.items():
            if not content.startswith(_notice(name)):
                write_atomically(self.path / name, _notice(name) + content)
        if ours:
            write_atomically(self.path / _NOTICE_FILE, f"{_OUT_OF_DATE}\n".encode())
        if numbers_are_wrong and self._our_content("summary.csv"):
            with suppress(FileNotFoundError):  # another shard was quicker
                (self.path / "summary.csv").replace(self.path / _OLD_SUMMARY)
        self._is_marked = True

    def write(self, summary: Summary) -> Table:
        """Returns the main table. All is rendered first, so that an error cannot leave old beside new."""
        study, selections, texts = summary.study, study_selections(summary), dict[str, str]()
        tables = {name: build_table(selection, name) for name, selection in selections.items()}
        for name, table in tables.items():
            texts |= {
                f"{_table_stem(name)}.md": render(table, "markdown"),
                f"{_table_stem(name)}.tex": render(table, "latex"),
            }
        texts |= {"summary.csv": render_summary(summary), "macros.tex": render_macros(selections)}
        if study.published:
            texts |= {
                "comparison.md": render(comparison_table(summary), "markdown"),
                "comparison.csv": comparison_csv(summary),
            }
        files = {name: text.encode() for name, text in texts.items()}
        self._replace(files, [name for name in self._files if not _is_of_report(name)])
        if self.has_report and self._report_basis != self._basis(summary):
            self.write_report(summary)
        elif page := self._our_content(REPORT):
            self._replace({REPORT: page.removeprefix(_notice(REPORT))}, [])
        for name in (_NOTICE_FILE, _OLD_SUMMARY):
            (self.path / name).unlink(missing_ok=True)
        return tables[MAIN_TABLE]

    def write_report(self, summary: Summary) -> list[Path]:
        """Returns the files written, the page last."""
        from simstudy.reporting.report.page import report_files

        files = report_files(summary)
        self._replace(files, list(filter(_is_of_report, self._files)), self._basis(summary))
        return [self.path / name for name in files]

    def _basis(self, summary: Summary) -> str:
        study = summary.study
        shown = (
            study.aims,
            study.figures,
            study.tables,
            study.labels,
            study.published,
            study.measure_entries,
            list(summary.outdated),
        )
        return content_key(render_summary(summary), *shown, [tally.unrepeatable for tally in summary.tallies])

    def _replace(self, files: dict[str, bytes], earlier: list[str], report_basis: str | None = None) -> None:
        """Write `files`, and delete the rest of `earlier` unless the user has edited them."""
        self._read_ledger()
        digests = {name: _digest(name, content) for name, content in files.items()}
        self._refuse_others(files, digests)
        different = {name: content for name, content in files.items() if self._content(name) != content}
        # The ledger goes first and lists old and new, so that a kill leaves every file known as ours.
        if any(digests[name] not in self._files.get(name, ()) for name in different):
            self._files |= {name: [*self._files.get(name, ()), digests[name]] for name in different}
            self._write_ledger()
        for name, content in different.items():
            write_atomically(self.path / name, content)
        for name in set(earlier) - files.keys():
            if self._our_content(name) is not None:
                (self.path / name).unlink(missing_ok=True)
            self._files.pop(name, None)
        self._files |= {name: [digest] for name, digest in digests.items()}
        self._report_basis = report_basis or self._report_basis
        self._write_ledger()

    def _refuse_others(self, names: Iterable[str], also: dict[str, str] | None = None) -> None:
        for name in names:
            if not _OUR_NAME.fullmatch(name):
                raise InputError(f"'{name}' cannot name an output.")
            content = self._content(name)
            if content is not None and _digest(name, content) not in (
                *self._files.get(name, ()),
                (also or {}).get(name),
            ):
                whose = (
                    "has been edited since simstudy wrote it"
                    if name in self._files
                    else "was not written by simstudy"
                )
                raise InputError(
                    f"{self.path / name} {whose}, and would be replaced. Move or delete it, or choose "
                    "another folder with --out."
                )

    def _content(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise InputError(f"cannot read {self.path / name}: {error.strerror}.") from None

    def _our_content(self, name: str) -> bytes | None:
        content = self._content(name)
        return (
            content if content is not None and _digest(name, content) in self._files.get(name, ()) else None
        )

    def _read_ledger(self) -> None:
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # then nothing is known to be ours
            ledger = json.loads(self._content(LEDGER) or b"")
            self._files = {
                name: digests for name, digests in ledger["files"].items() if _OUR_NAME.fullmatch(name)
            }
            self._report_basis = ledger["report"]

    def _write_ledger(self) -> None:
        content = (
            json.dumps(
                {"files": self._files, "report": self._report_basis}, indent=1, sort_keys=True
            ).encode()
            + b"\n"
        )
        if content != self._content(LEDGER):
            write_atomically(self.path / LEDGER, content)
