"""Where a table starts among the first rows of a file, and whether it has a header."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from tabtwin.arguments import argument
from tabtwin.tables.spelling import MISSING_WORDS

Row = Sequence[str]
HEAD_LINES = 200  # from which a layout is worked out
NUMBER_OR_DATE = re.compile(r"[-+$€£]*[\d.,][-+\d.,:/ TeE%]*")


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def first_table_row(rows: Sequence[Row]) -> int:
    """The position of the first row that is neither empty nor a title."""
    width = usual_width(rows)
    used = max((filled(row) for row in rows), default=0)
    for position, row in enumerate(rows):
        lone_first_cell = used > 1 and filled(row) == 1 and bool(row[0].strip())
        sparse = lone_first_cell or 2 * filled(row) < used or 2 * len(row) <= width
        # A row of values is a record however empty it is; a title has words in it.
        record = len(row) == width and filled(row) > 0 and all(_is_value(cell) for cell in row)
        if record or not sparse:
            return position
    return 0


def has_header(rows: Sequence[Row]) -> bool:
    """Whether the first row names the columns, judged by how it differs from the rows below."""
    first, *body = [row for row in rows if filled(row)]
    columns = list(itertools.zip_longest(*body, fillvalue=""))
    tops = [(top.strip(), [cell.strip() for cell in column]) for top, column in zip(first, columns, strict=False)]
    above_numbers = [top for top, cells in tops if any(map(_is_number, cells)) and all(map(_is_value, cells))]
    if not above_numbers:
        return 2 * sum(bool(top) and top in cells for top, cells in tops) <= len(tops)
    if not all(map(_is_value, above_numbers)) or not any(map(_is_number, above_numbers)):
        return True
    # Years and positions make headers of numbers too: 2019, 2020, 2021 or 0, 1, 2.
    counted = [int(top) for top in above_numbers if top.isdecimal()]
    in_a_run = len(counted) > 1 and counted == list(range(counted[0], counted[0] + len(above_numbers)))
    return in_a_run and (counted[0] >= 1900 or (len(counted) > 2 and first[counted[0] % len(first)] == str(counted[0])))


def _is_number(cell: str) -> bool:
    return NUMBER_OR_DATE.fullmatch(cell.strip()) is not None


def _is_value(cell: str) -> bool:
    return _is_number(cell) or cell.strip().lower() in MISSING_WORDS


def numbered_names(count: int) -> list[str]:
    return [f"column_{position + 1}" for position in range(count)]


def describe_start(skipped: Sequence[Row], *, guessed_no_header: bool) -> tuple[str, ...]:
    notes = []
    if titles := sum(bool(filled(row)) for row in skipped):
        notes.append(f"Skipped {titles} title line(s) above the table.")
    if guessed_no_header:
        notes.append(
            f"The first row looks like data, so the columns are column_1, column_2, ... (see {argument('header')})."
        )
    return tuple(notes)
