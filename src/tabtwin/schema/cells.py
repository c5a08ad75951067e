"""A closer reading of a table's text, with the schema at hand: quantities, codes, parts and padding."""

from dataclasses import replace

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.notations.composite.codes import CODE_SUFFIX, Codes
from tabtwin.notations.composite.json_text import PYTHON
from tabtwin.notations.composite.nested import LENGTH, MOST_FIELDS, Fields, Items
from tabtwin.notations.composite.options import Options
from tabtwin.notations.number_format import number_format
from tabtwin.notations.spelling import Notation, Spelling, frame_dtype, parse_columns
from tabtwin.schema.composites import find_structure
from tabtwin.schema.from_database import SECRET
from tabtwin.schema.headers import Header
from tabtwin.schema.kinds import is_invented, plain_labels
from tabtwin.schema.profiles import Profile
from tabtwin.schema.quantities import Quantities, find_compact_dates, find_quantities, with_quantities
from tabtwin.schema.spec import INVENTED, LABELS, ColumnSchema, Schema, implied_kind
from tabtwin.schema.tokens import hold_tokens
from tabtwin.tables.retyping import as_dates, as_numbers, checked_pattern
from tabtwin.tables.splitting import split
from tabtwin.tables.table import MAX_COLUMNS, Composite, Structure, Table

DEEPEST = 4  # parts within parts
MOST_MISSING_CODES = 50
FEWEST_ROWS = 3  # of a code in a range of them, unless it has a label
CODES = "texts among another column's values"


class CellReader:
    """Reads one column after another. `table`, `columns` and `notes` are the result."""

    def __init__(self, table: Table, declared: Schema) -> None:
        self.table = table
        self.columns = dict(declared.columns)
        self.notes: list[str] = []
        self._target = declared.target
        self._logins = declared.logins

    def read(self, name: str, depth: int = 0) -> None:
        column = self.columns.get(name, ColumnSchema())
        kind = implied_kind(column)
        values = self.table.frame[name]
        if kind == "drop":
            return
        if (
            values.dtype == pl.String
            and self.table.layout[name].dtype.name == "Decimal"
            and kind not in (*LABELS, *INVENTED)
        ):
            values = values.cast(pl.Float64)  # it was text only so that a copy loses no digit
            self.table = self.table.with_column(values, self.table.layout[name])
        self._declare_missing_codes(name)
        if column.split:
            if not self._split(name, column.split, depth):
                raise TabtwinError(f"Column {name!r} cannot be split by {column.split!r}. Correct the schema.")
        elif kind == "datetime" or (kind is None and column.format and "%" in column.format):
            self._as_dates(name, column)
        elif kind in ("number", "integer"):
            if not values.dtype.is_numeric():
                self._as_numbers(name, column)
        elif kind in ("identifier", "category") and values.dtype.is_temporal():
            if self.table.layout[name].dtype.is_integer:
                self.table = as_numbers(self.table, name, _words(column))
        elif kind is None and values.dtype.is_integer() and not column.missing:
            self._adopt(name, find_compact_dates(self.table, name), [])
        elif values.dtype == pl.String and column.reason == SECRET:
            self._set_labels_apart(name, among=[""])
        elif values.dtype == pl.String and not self._is_categorical(name):
            is_read = kind is None and self._read_text(name, column, depth)
            if not is_read and kind in (None, *LABELS):
                self._trim(name, column)

    def _is_categorical(self, name: str) -> bool:
        layout = self.table.layout[name]
        return layout.dtype.name in ("Categorical", "Enum") or bool(layout.pandas and layout.pandas.categorical)

    def _read_text(self, name: str, column: ColumnSchema, depth: int) -> bool:
        words = _words(column)
        if words:
            try:
                self.table = as_numbers(self.table, name, words)
                return True
            except TabtwinError:
                pass
        if self._adopt(name, find_quantities(self.table, name, words, None, declared=False), words):
            return True
        if name == self._target:
            return False
        return (depth < DEEPEST and self._split(name, None, depth)) or self._set_labels_apart(name)

    def _set_labels_apart(self, name: str, among: list[str] | None = None) -> bool:
        """A few plain labels among identifiers, such as `none` among tokens, are kept while those are invented."""
        cells = self.table.frame[name]
        labels = [label for label in plain_labels(cells) if among is None or label in among]
        has_blanks = self.table.layout[name].dtype.name == "String" and (cells == "").any()
        if "" not in labels and has_blanks and (labels or among or is_invented(Profile(cells))):
            labels.append("")  # it names nobody, and an invented text in its place would mean something
        if not labels or name + CODE_SUFFIX in self.table.frame:
            return False
        self.table = split(self.table, Composite(self.table.layout[name], Codes(labels)))
        self.columns.setdefault(name + CODE_SUFFIX, ColumnSchema("category", reason=CODES))
        return True

    def _as_dates(self, name: str, column: ColumnSchema) -> None:
        has_text = self.table.layout[name].spelling and (column.format or column.missing)
        if self.table.frame[name].dtype.is_temporal() and not has_text:
            return
        words = [str(code) for code in column.missing]
        try:
            self.table = as_dates(self.table, name, column.format, words)
        except TabtwinError:
            given = checked_pattern(name, column.format) if column.format else None
            is_compact = given is None and self.table.frame[name].dtype.is_integer()
            found = find_compact_dates(self.table, name) if is_compact else self._declared(name, words, given)
            if not (found and found.notation.form == "date" and self._adopt(name, found, words)):
                raise

    def _as_numbers(self, name: str, column: ColumnSchema) -> None:
        words = _words(column)
        try:
            self.table = as_numbers(self.table, name, words)
        except TabtwinError:
            found = self._declared(name, words, None)
            if found is None and column.format:
                found = self._declared(name, words, number_format(name, column.format))
            if not (found and found.notation.form not in ("date", "boolean") and self._adopt(name, found, words)):
                raise

    def _declared(self, name: str, words: list[str], given: Notation | None) -> Quantities | None:
        return find_quantities(self.table, name, words, given, declared=True)

    def _adopt(self, name: str, found: Quantities | None, words: list[str]) -> bool:
        if found is None:
            return False
        self.table = with_quantities(self.table, name, found, words)
        if self.table.layout.composite_of(name):
            self.columns.setdefault(name + CODE_SUFFIX, ColumnSchema("category", reason=CODES))
        self._note_strays(name, found.strays, "a date" if found.notation.form == "date" else "a value like the others")
        return True

    def _note_strays(self, name: str, strays: pl.Series, wanted: str) -> None:
        if len(strays):
            self.notes.append(
                f"Column {name!r} has {len(strays):,} cell(s) that cannot be read as {wanted}, such as "
                f"{strays[0][:40]!r}. They count as missing."
            )

    def _split(self, name: str, setting: str | None, depth: int) -> bool:
        cells = self.table.frame[name].cast(pl.String)
        structure, strays = find_structure(cells, setting)
        if structure is None or not structure.keys:
            return False
        if not setting and 2 * hold_tokens(pl.Series(structure.keys), self._logins).sum() > len(structure.keys):
            return False  # each would become a column's name
        is_json = isinstance(structure, Fields | Items) or getattr(structure, "array", False)
        composite = Composite(self.table.layout[name], structure, is_json and bool(cells.str.contains(PYTHON).any()))
        parts = list(composite.parts.values())
        if any(part in self.table.frame for part in parts) or self.table.frame.width + len(parts) > MAX_COLUMNS:
            return False
        self.columns.pop(name, None)
        self.table = split(self.table, composite)
        for values, spelling in parse_columns([self.table.frame[part] for part in parts], decimal="."):
            layout = replace(self.table.layout[values.name], dtype=frame_dtype(values, spelling), spelling=spelling)
            self.table = self.table.with_column(values, layout)
        self._note_strays(name, strays, "a value like the others")
        self._note_losses(name, structure, cells)
        for part in parts:
            self.read(part, depth + 1)
        return True

    def _note_losses(self, name: str, structure: Structure, cells: pl.Series) -> None:
        if isinstance(structure, Options):
            ticks = structure.ticks(cells).explode(empty_as_null=False).drop_nulls()
            if len(rare := ticks.filter(~ticks.is_in(structure.keys))):
                self.notes.append(
                    f"Column {name!r} has {len(rare):,} tick(s) of rare options, such as {rare[0][:40]!r}. "
                    "They are left out."
                )
        elif isinstance(structure, Items):
            most = len(structure.keys) - 1
            if longer := (self.table.frame[structure.part_name(name, LENGTH)] > most).sum():
                self.notes.append(f"Column {name!r} has {longer:,} list(s) that are cut to their first {most} items.")
        elif isinstance(structure, Fields) and len(structure.keys) == MOST_FIELDS:
            self.notes.append(f"Of the fields in column {name!r}, only the commonest {MOST_FIELDS} are kept.")

    def _trim(self, name: str, column: ColumnSchema) -> None:
        """Where spaces make two labels of one."""
        values = self.table.frame[name]
        if not values.str.contains(r"^\s|\s$").any() or any(
            one != one.strip() for one in map(str, column.values or ())
        ):
            return
        trimmed = values.str.strip_chars()
        if trimmed.n_unique() == values.n_unique():
            return
        padded = values.filter(values != trimmed)
        layout = self.table.layout[name]
        spelling = replace(layout.spelling or Spelling(), trimmed=True)
        self.table = self.table.with_column(trimmed, replace(layout, spelling=spelling))
        if not Header(name).is_key:
            self.notes.append(
                f"Column {name!r} has {len(padded):,} label(s) with spaces about them, such as {padded[0][:40]!r}. "
                "They are read without."
            )

    def _declare_missing_codes(self, name: str) -> None:
        """The codes of an SPSS or Stata file keep their shares, and stay out of ranges and correlations."""
        layout = self.table.layout[name]
        values = self.table.frame[name]
        if not (layout.metadata and layout.metadata.missing and values.dtype.is_numeric()):
            return
        named = {value for value, _ in layout.metadata.value_labels} | {low for low, _ in layout.metadata.missing}
        counts = values.filter(layout.metadata.is_missing(values)).alias("code").value_counts()
        counts = counts.sort("count", "code", descending=True).head(MOST_MISSING_CODES)
        codes = sorted(code for code, rows in counts.rows() if rows >= FEWEST_ROWS or code in named)
        self.table = self.table.with_column(layout.metadata.without_codes(values, kept=codes), layout)
        column = self.columns.get(name, ColumnSchema())
        self.columns[name] = replace(column, missing=list(dict.fromkeys([*column.missing, *codes])))


def _words(column: ColumnSchema) -> list[str]:
    return [code for code in column.missing if isinstance(code, str)]
