"""Naming the real format of a file that could not be read, from its first bytes."""

import re
from pathlib import Path
from typing import NamedTuple

from simstudy.datafile import workbook

_SAVE_AGAIN = "Open it in Excel or LibreOffice, and save it as .xlsx or as CSV UTF-8."
_UNPACK_OR_RENAME = "Unpack an archive, or end a workbook's name in .xlsx or .ods."
_EXPORT = "Export its table as CSV UTF-8."


class _Format(NamedTuple):
    opening: bytes  # A regular expression.
    name: str
    advice: str
    suffixes: tuple[str, ...] = ()  # Under these, the format is read.


_FORMATS = (
    _Format(rb"\s*<.*schemas-microsoft-com:office:spreadsheet", "an XML Spreadsheet 2003", _SAVE_AGAIN),
    _Format(rb"(?i)\s*(MIME-Version:|(<.*)?<(!doctype html|html|table)\b)", "a web page (HTML)", _SAVE_AGAIN),
    _Format(rb"\s*<\?xml", "an XML file", _EXPORT),
    _Format(rb"ID;P[^\n]*\n[A-Z];[A-Z]", "a SYLK spreadsheet", _SAVE_AGAIN),
    _Format(rb"%PDF", "a PDF document", _EXPORT),
    _Format(rb'(\[\s*)?\{\s*"', "a JSON file", _EXPORT),
    _Format(rb"ARROW1\0", "a Feather file", "Save it as Parquet."),
    _Format(rb"PK\x03\x04", "a zip archive or a workbook", _UNPACK_OR_RENAME, workbook.SUFFIXES),
    _Format(rb"\xd0\xcf\x11\xe0", "an Excel workbook", "End its name in .xls.", workbook.SUFFIXES),
    _Format(rb"PAR1\x15", "a Parquet file", "End its name in .parquet.", (".parquet", ".pq")),
    _Format(rb"<stata_dta>", "a Stata file", "End its name in .dta.", (".dta",)),
    _Format(rb"\$FL[23]", "an SPSS file", "End its name in .sav.", (".sav", ".zsav")),
    _Format(rb"HEADER RECORD\*", "a SAS transport file", "End its name in .xpt.", (".xpt",)),
    _Format(
        rb"\x1f\x8b", "compressed by gzip", "End its name in .gz, or in .rds if it is R's.", (".gz", ".rds")
    ),
)
_WORKSPACE_SUFFIXES = (".rdata", ".rda")
_BYTES_READ = 2000


def wrong_format(path: Path) -> str | None:
    """What the file is and what to do with it, if it is not in the format that its name implies."""
    suffix = path.suffix.lower()
    if suffix in _WORKSPACE_SUFFIXES:
        return 'it is an R workspace. In R, load it and save the data frame with saveRDS(data, "data.rds").'
    with path.open("rb") as file:
        opening = file.read(_BYTES_READ)
    if not opening:
        return "it is empty."
    is_utf16 = opening.startswith((b"\xff\xfe", b"\xfe\xff"))
    if is_utf16:
        opening = opening.decode("utf-16", errors="ignore").encode()
    opening = opening.removeprefix(b"\xef\xbb\xbf")
    for format in _FORMATS:
        if re.match(format.opening, opening, re.DOTALL):
            return None if suffix in format.suffixes else f"it is {format.name}. {format.advice}"
    if suffix in workbook.SUFFIXES and b"\0" not in opening:
        return "it is plain text, and no workbook. End its name in .csv or .txt."
    return None
