"""`simstudy report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a study that has been run.")],
) -> None:
    """Write DIR/report.html and the figures from stored results, with no fitting."""
    from simstudy.reporting.report.page import write_report
    from simstudy.results import load_results

    print(*write_report(load_results(folder).analysis, folder), sep="\n")
