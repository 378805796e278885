"""The files of a results folder that go into a paper. Only those that simstudy wrote are ever replaced."""

from pathlib import Path

from simstudy.analysis.selection import study_selections
from simstudy.analysis.summary import Summary
from simstudy.errors import InputError
from simstudy.records.keys import content_key
from simstudy.reporting.digits import to_figures
from simstudy.reporting.formats import Table, csv_text, render
from simstudy.reporting.macros import render_macros
from simstudy.reporting.published import comparison_csv, comparison_table
from simstudy.reporting.tables import build_table
from simstudy.store.files import delete, delete_empty_folders, move
from simstudy.store.folder import Folder
from simstudy.store.ledger import LEDGER, OUT_OF_DATE, OUTPUT_NAME, Ledger, digest_output
from simstudy.study.model import SUMMARY_COLUMNS, Study
from simstudy.study.schema import MAIN_TABLE

REPORT = "report.html"

_FIGURES = 10  # Processors differ in the last few of a double's 16.


def render_summary(summary: Summary) -> str:
    """The text of summary.csv."""
    rows: list[list[str | float]] = [[*summary.study.factors, *SUMMARY_COLUMNS]]
    for *labels, value, mcse, used, failed in summary.rows():
        rows.append([*labels, to_figures(value, _FIGURES), to_figures(mcse, _FIGURES), used, failed])
    return csv_text(rows)


def _table_stem(name: str) -> str:
    return "table" if name == MAIN_TABLE else f"tables/{name}"


def _run_names(study: Study) -> list[str]:
    """The names of the files that a run writes."""
    names = ["summary.csv", "macros.tex"]
    for table in sorted({MAIN_TABLE, *study.tables}):
        names += [f"{_table_stem(table)}.md", f"{_table_stem(table)}.tex"]
    if study.published:
        names += ["comparison.md", "comparison.csv"]
    return names


def _is_of_report(name: str) -> bool:
    name = name.removeprefix(f"{OUT_OF_DATE}/")
    return name == REPORT or name.startswith("figures/")


class Outputs:
    """Writes the outputs of a results folder, and keeps its ledger."""

    def __init__(self, folder: Folder) -> None:
        self.path = folder.path
        self._directory = folder.directory
        self._ledger = Ledger.read(self._directory)

    @property
    def has_report(self) -> bool:
        return any(_is_of_report(name) and (self.path / name).exists() for name in self._ledger.files)

    @property
    def are_set_aside(self) -> bool:
        return (self.path / OUT_OF_DATE).is_dir()

    def check_ownership(self, study: Study) -> None:
        """Raise `InputError` if a run of this study would have to replace a file of the user's."""
        of_report = [name for name in self._ledger.files if _is_of_report(name) and not _is_set_aside(name)]
        for name in [*_run_names(study), *of_report]:
            self._check_replaceable(name)

    def set_aside(self) -> None:
        """Move the outputs into a subfolder, so that no paper is built from them unawares."""
        self._ledger = Ledger.read(self._directory)
        moves = {}
        for name in list(self._ledger.files):
            content = self._our_content(name)
            if content is not None and not _is_set_aside(name):
                moves[name] = f"{OUT_OF_DATE}/{name}"
                self._ledger.add(moves[name], content)
                self._check_replaceable(moves[name])
        if moves:
            self._ledger.report = ""
            self._write_ledger()
        for name, new_name in moves.items():
            move(self.path / name, self.path / new_name)

    def write(self, summary: Summary) -> Table:
        """Write the summary, the tables and the macros, renew any report, and return the main table.

        Every text is rendered before any is written, so that an error cannot leave old files beside new.
        """
        study = summary.study
        selections = study_selections(summary)
        tables = {name: build_table(selection, name) for name, selection in selections.items()}
        texts = {"summary.csv": render_summary(summary), "macros.tex": render_macros(selections)}
        for name, table in tables.items():
            texts[f"{_table_stem(name)}.md"] = render(table, "markdown")
            texts[f"{_table_stem(name)}.tex"] = render(table, "latex")
        if study.published:
            texts["comparison.md"] = render(comparison_table(summary), "markdown")
            texts["comparison.csv"] = comparison_csv(summary)
        self._replace({name: text.encode() for name, text in texts.items()}, of_report=False)
        if self.has_report and self._ledger.report != _report_digest(summary):
            self.write_report(summary)
        return tables[MAIN_TABLE]

    def write_report(self, summary: Summary) -> list[Path]:
        """Write the figures and the report, and return their paths. The page is last."""
        from simstudy.reporting.report.page import report_files

        files = report_files(summary)
        self._replace(files, of_report=True)
        self._ledger.report = _report_digest(summary)
        self._write_ledger()
        return [self.path / name for name in files]

    def _replace(self, files: dict[str, bytes], of_report: bool) -> None:
        """Write either the report's files or the run's. Earlier ones go, unless the user has edited them."""
        self._ledger = Ledger.read(self._directory)
        earlier = [name for name in self._ledger.files if _is_of_report(name) == of_report]
        different = {
            name: content for name, content in files.items() if self._directory.read(name) != content
        }
        for name, content in different.items():
            self._ledger.add(name, content)
            self._check_replaceable(name)
        # The ledger goes first and lists old and new, so that a kill leaves every file known as ours.
        self._write_ledger()
        for name, content in different.items():
            self._directory.write(name, content)
        for name in set(earlier) - files.keys():
            if self._our_content(name) is not None:
                delete(self.path / name)
            del self._ledger.files[name]
        delete_empty_folders(self.path / OUT_OF_DATE)
        self._ledger.files |= {name: [digest_output(content)] for name, content in files.items()}
        self._write_ledger()

    def _check_replaceable(self, name: str) -> None:
        if not OUTPUT_NAME.fullmatch(name):
            raise InputError(f"'{name}' cannot name an output.")
        content = self._directory.read(name)
        if content is None or self._ledger.lists(name, content):
            return
        whose = "was not written by simstudy"
        if name in Ledger.read(self._directory).files:
            whose = "has been edited since simstudy wrote it"
        raise InputError(
            f"{self.path / name} {whose}, and would be replaced. Move or delete it, or choose another folder "
            "with --out."
        )

    def _our_content(self, name: str) -> bytes | None:
        content = self._directory.read(name)
        if content is None or not self._ledger.lists(name, content):
            return None
        return content

    def _write_ledger(self) -> None:
        content = self._ledger.to_json()
        if content != self._directory.read(LEDGER):
            self._directory.write(LEDGER, content)


def _is_set_aside(name: str) -> bool:
    return name.startswith(f"{OUT_OF_DATE}/")


def _report_digest(summary: Summary) -> str:
    """A digest of all that the report shows, since drawing it again takes seconds."""
    study = summary.study
    return content_key(
        render_summary(summary),
        study.aims,
        study.figures,
        study.tables,
        study.labels,
        study.published,
        study.measure_entries,
        list(summary.outdated),
        [tally.unrepeatable for tally in summary.tallies],
    )
