"""Looking into an .xlsx file's XML for what the library that reads it cannot survive."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from tabtwin.errors import TabtwinError
from tabtwin.tables.table import MAX_COLUMNS

MAX_CELLS = 100_000_000  # in the box about a sheet's cells; the library takes memory for each, filled or not
UNCHECKED_CELLS = 20_000_000
LEAST_FILLED = 0.01  # of a box that is larger than that
CHUNK_BYTES = 2**22
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)><(?!/)')


def check_extent(path: Path, sheet: str) -> None:
    """Refuse a sheet that is past a limit, as one stray cell can make it."""
    with zipfile.ZipFile(path) as package:
        member = _member(package, sheet)
        with package.open(member) as stream:
            declared = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', stream.read(4_096))
        if declared and _column_number(declared[1]) * int(declared[2]) <= UNCHECKED_CELLS:
            return
        # The declared size also counts cells that have only a format.
        lowest = rightmost = (b"A", b"1")
        count = 0
        for cells in _filled_cells(package, member):
            count += len(cells)
            lowest = max(lowest, cells[-1], key=lambda cell: int(cell[1]))
            rightmost = max(rightmost, *cells, key=lambda cell: (len(cell[0]), cell[0]))
    columns = _column_number(rightmost[0])
    box = columns * int(lowest[1])
    if columns > MAX_COLUMNS or box > MAX_CELLS or (box > UNCHECKED_CELLS and count < LEAST_FILLED * box):
        corners = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (rightmost, lowest)))
        raise TabtwinError(
            f"Sheet {sheet!r} of {path} has cells that reach as far as {corners}. The limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Delete any stray cell there, or save the table as CSV."
        )


def _member(package: zipfile.ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(package.read("xl/workbook.xml")).findall(".//{*}sheet")
    attributes = next(one.attrib for one in sheets if one.get("name") == sheet)
    link = next(value for key, value in attributes.items() if key.endswith("}id"))
    links = ElementTree.fromstring(package.read("xl/_rels/workbook.xml.rels"))
    target = next(one.attrib["Target"] for one in links if one.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _filled_cells(package: zipfile.ZipFile, member: str) -> Iterator[list[tuple[bytes, bytes]]]:
    rest = b""
    with package.open(member) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            whole, _, rest = (rest + chunk).rpartition(b"row>")
            rest = rest[-CHUNK_BYTES:]
            if cells := FILLED_CELL.findall(whole):
                yield cells


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def with_known_errors(path: Path) -> bytes:
    """The file with #N/A for each failed formula. The library refuses newer errors, such as #SPILL!."""
    repaired = io.BytesIO()
    with zipfile.ZipFile(path) as package, zipfile.ZipFile(repaired, "w") as copy:
        for member in package.namelist():
            copy.writestr(member, re.sub(rb"(<(?:\w+:)?v>)#[A-Z_]+!?<", rb"\1#N/A<", package.read(member)))
    return repaired.getvalue()
