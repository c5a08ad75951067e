"""Where a table starts among the first rows of a file, and which of them are its header."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tabtwin.arguments import argument
from tabtwin.errors import listing, whole_number
from tabtwin.notations.spelling import MISSING_WORDS
from tabtwin.tables.names import outer_name
from tabtwin.tables.table import ColumnLayout, ReadOptions

Row = Sequence[str]
HEAD_LINES = 200  # from which a layout is worked out
NUMBER_OR_DATE = re.compile(r"[-+$€£]*[\d.,][-+\d.,:/ TeE%]*")
MOST_HEADER_ROWS = 4  # that are found unaided
LONGEST_HEADER = 20
FEWEST_ROWS = 8  # below a header of several rows, to tell it by
# A person may give these in place of a number, but no header does.
ANSWER = re.compile(r"(?i)[<>≤≥~]=? ?[\d.,]+|[\d.,]+ ?\D{0,6}|.*(unknown|refused|missing|know|declined|pending).{0,9}")


@dataclass(frozen=True)
class Top:
    """The rows above a table's records."""

    skipped: Sequence[Row]  # titles, and empty rows
    header: Sequence[Row]
    is_guessed: bool

    @property
    def height(self) -> int:
        return len(self.skipped) + len(self.header)

    def titles(self, width: int) -> list[list[str]]:
        """The cells above each column."""
        return [[row[place] if place < len(row) else "" for row in self.header] for place in range(width)]

    def notes(self, columns: Sequence[ColumnLayout]) -> tuple[str, ...]:
        renamed = [column.name for column in columns if column.titles[:1] not in ([], [outer_name(column.name)])]
        notes = []
        if titles := sum(bool(filled(row)) for row in self.skipped):
            notes.append(f"Skipped {titles} title line(s) above the table.")
        if self.is_guessed and not self.header:
            notes.append(
                f"The first row looks like data, so the columns are column_1, column_2, ... (see {argument('header')})."
            )
        if self.is_guessed and len(self.header) > 1:
            notes.append(
                f"The first {len(self.header)} rows were read as the header, and a twin has them too. "
                f"If one of them is a record, give {argument('header_rows')}."
            )
        if renamed:
            notes.append(f"Columns whose names repeat or are blank go by: {listing(map(repr, renamed), 4)}.")
        return tuple(notes)


def find_top(rows: Sequence[Row], options: ReadOptions) -> Top:
    start = first_table_row(rows)
    if options.header_rows is None:
        start += _lines_of_notes(rows[start:])
    if options.header is False:
        return Top(rows[:start], [], is_guessed=False)
    if start and options.header_rows != 1 and _completes(rows[start - 1], rows[start], rows[start + 1 :]):
        start -= 1
        least = 2
    elif options.header or options.header_rows or has_header(rows[start:]):
        least = 1
    else:
        return Top(rows[:start], [], is_guessed=True)
    count = declared_header_rows(options) or max(least, _header_height(rows[start:]))
    return Top(rows[:start], rows[start : start + count], is_guessed=options.header_rows is None)


def _lines_of_notes(rows: Sequence[Row]) -> int:
    """Notes may spread over several cells, but only the header below them fills its row with different words."""
    used = max(map(filled, rows), default=0)
    for place, row in enumerate(rows[:LONGEST_HEADER]):
        if any(map(_is_number, row)):
            break
        if filled(row) == used:
            has_values_below = any(_is_number(cell) for below in rows[place + 1 : place + 2] for cell in below)
            return place if place > 1 and len(set(row) - {""}) == used and has_values_below else 0
    return 0


def declared_header_rows(options: ReadOptions) -> int | None:
    if options.header_rows is None:
        return None
    return whole_number(argument("header_rows"), options.header_rows, 1, LONGEST_HEADER)


def _completes(above: Row, row: Row, body: Sequence[Row]) -> bool:
    """Whether a sparse row is no title, but names groups of columns that the next row leaves blank or names alike."""
    if filled(above) < 2 or len(above) != len(row):
        return False
    names = [cell.strip() for place, cell in enumerate(row) if any(filled(one[place : place + 1]) for one in body)]
    return len(set(names) - {""}) < len(names) - (not names[0] if names else 0) and not any(map(_is_number, above))


def _header_height(rows: Sequence[Row]) -> int:
    width = len(rows[0])
    body = [row for row in rows[MOST_HEADER_ROWS:] if filled(row) and len(row) >= width]
    if len(body) < FEWEST_ROWS:
        return 1
    columns = [[row[place].strip() for row in body] for place in range(width)]
    height = 1
    while height < MOST_HEADER_ROWS and len(rows[height]) >= width and _describes(rows[height], rows[0], columns):
        height += 1
    return height


def _describes(row: Row, names: Row, columns: list[list[str]]) -> bool:
    """Whether the row holds questions or units. A record that was taken for that would be copied, so doubt says no."""
    above_values = []
    above_labels = []
    names_blanks = False
    for cell, name, column in zip(map(str.strip, row), names, columns, strict=False):
        known = [one for one in column if one.lower() not in MISSING_WORDS]
        names_blanks |= bool(cell) and not name.strip()
        if known and sum(map(_is_number, known)) >= 0.9 * len(known):
            if _is_number(cell) or ANSWER.fullmatch(cell) or (cell and cell != "-" and cell in column):
                return False
            above_values.append((cell, len(known) == len(column)))
        elif len(set(known)) > 1 and cell.lower() not in MISSING_WORDS:
            if cell in known or "@" in cell:
                return False
            above_labels += [cell] * (len(set(known)) <= len(known) / 4)
    worded = [cell for cell, _ in above_values if cell.lower() not in MISSING_WORDS]
    if names_blanks and any(is_always_filled for _, is_always_filled in above_values):
        return True
    if worded and sum(cell.strip().lower() not in MISSING_WORDS for cell in row) == len(worded):
        return True  # units, and nothing else
    return len(worded) >= len(above_values) / 2 and len(set(worded)) + len(above_labels) / 2 >= 1.5


def column_names(titles: Sequence[Sequence[str]]) -> list[str]:
    """A name of its own for each column, from the cells above it. One that the first row gives only once stays."""
    if not titles or not titles[0]:
        return numbered_names(len(titles))
    counts = Counter(cells[0] for cells in titles)
    has_groups = len(titles[0]) > 1
    taken = {name for name, count in counts.items() if count == 1}
    names = []
    group = ""
    for place, (first, *below) in enumerate(titles):
        is_shared = has_groups and place + 1 < len(titles) and not titles[place + 1][0].strip()
        is_shared = is_shared and bool(below[0].strip()) and filled(titles[place + 1]) > 0
        group = first if first.strip() else group
        is_index = place == 0 and not filled([first, *below]) and counts[first] > 1
        if (counts[first] == 1 and not is_shared and (first.strip() or not filled(below))) or is_index:
            names.append(first)
            continue
        words = [group, below[0]] if has_groups and below[0].strip() else [first]
        stem = ": ".join(word for word in words if word.strip()) or f"column_{place + 1}"
        options = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        names.append(next(name for name in options if name not in taken))
        taken.add(names[-1])
    return names


def own_titles(name: str, titles: list[str]) -> list[str]:
    return [] if titles == [name] else titles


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
    above_numbers = [top for top, cells in tops if any(map(_is_number, cells)) and _are_values(cells)]
    if not above_numbers:
        return 2 * sum(bool(top) and top in cells for top, cells in tops) <= len(tops)
    if not all(map(_is_value, above_numbers)) or not any(map(_is_number, above_numbers)):
        return True
    # Years and positions make headers of numbers too: 2019, 2020, 2021 or 0, 1, 2.
    counted = [int(top) for top in above_numbers if top.isdecimal()]
    in_a_run = len(counted) > 1 and counted == list(range(counted[0], counted[0] + len(above_numbers)))
    return in_a_run and (counted[0] >= 1900 or (len(counted) > 2 and first[counted[0] % len(first)] == str(counted[0])))


def _are_values(cells: Sequence[str]) -> bool:
    return sum(map(_is_value, cells)) >= 0.95 * len(cells)


def _is_number(cell: str) -> bool:
    return NUMBER_OR_DATE.fullmatch(cell.strip()) is not None


def _is_value(cell: str) -> bool:
    return _is_number(cell) or cell.strip().lower() in MISSING_WORDS


def numbered_names(count: int) -> list[str]:
    return [f"column_{position + 1}" for position in range(count)]
