"""`simstudy report`."""

from simstudy.cli.options import FolderArgument


def report(folder: FolderArgument) -> None:
    """Write DIR/report.html and the figures from stored results, with no fitting."""
    from simstudy.analysis.summary import Summary
    from simstudy.reporting.outputs import Outputs
    from simstudy.store.folder import Folder, outdated

    found = Folder(folder)
    store = found.store()
    print(*Outputs(found).write_report(Summary(store, outdated(store))), sep="\n")
