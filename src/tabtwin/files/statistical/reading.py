"""The reader of SAS, SPSS and Stata files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError
from tabtwin.files.statistical.dates import as_times
from tabtwin.files.statistical.library import STATA_LETTERS, STATA_NUMBERS, pyreadstat_for, read_stored
from tabtwin.files.statistical.writing import WRITERS, write_statistical
from tabtwin.losses import lose
from tabtwin.tables.frames import from_columns
from tabtwin.tables.metadata import STATA_CODES, Metadata
from tabtwin.tables.parts import Parts, Whole
from tabtwin.tables.protocol import FileFormat, Reader
from tabtwin.tables.table import ReadOptions, Table, check_names, with_some_rows

READERS = {".xpt": "xport", ".sas7bdat": "sas7bdat", ".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta"}


@dataclass(frozen=True)
class StatisticalReader(Reader):
    path: Path
    options: ReadOptions

    def read(self) -> Table:
        return with_some_rows(self._table(isolated=False))

    def isolated_parts(self, names: Sequence[str]) -> Parts:
        return Whole(self._table(isolated=True))

    def _table(self, *, isolated: bool) -> Table:
        """Each column's type comes from the file's own description of it. If `isolated`, no cell shows in a message."""
        kind = READERS[self.path.suffix.lower()]
        check_names(self._read(kind, isolated=isolated, metadataonly=True)[1].column_names, str(self.path))
        cells, described = self._read(kind, isolated=isolated)
        columns = []
        metadata = []
        for name in described.column_names:
            own = _metadata(described, name, kind, isolated=isolated)
            values = cells[name]
            display = described.original_variable_types[name] or ""
            times = as_times(own.without_codes(values), kind, display, isolated=isolated)
            if times.dtype.is_temporal():
                if not isolated and (lost := times.null_count() - own.without_codes(values).null_count()):
                    lose(
                        "values",
                        f"Column {name!r} has {lost:,} date(s) outside the years 1 to 9999. They count as missing.",
                        columns=[name],
                    )
                values = times
                own = Metadata(label=own.label)
            columns.append(values)
            metadata.append(None if own == Metadata() else own)
        table = from_columns(columns, source=str(self.path), na=self.options.na, parse=not isolated)
        layouts = [replace(column, metadata=own) for column, own in zip(table.layout.columns, metadata, strict=True)]
        return replace(table, layout=replace(table.layout, columns=layouts, label=described.file_label or ""))

    def _read(self, kind: str, *, isolated: bool, metadataonly: bool = False) -> tuple[Any, Any]:
        library = pyreadstat_for(self.path)
        settings: dict[str, object] = {"metadataonly": metadataonly}
        if self.options.encoding != "utf-8" and kind != "por":
            settings["encoding"] = self.options.encoding
        try:
            return read_stored(self.path, kind, **settings)
        except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
            cause = "" if isolated else f": {error}"
            raise TabtwinError(
                f"{self.path} could not be read{cause}. Check that it is whole, or name its {argument('encoding')}."
            ) from None


def _metadata(described: Any, name: str, kind: str, *, isolated: bool) -> Metadata:
    labels = described.variable_value_labels.get(name, {})
    missing = [(one["lo"], one["hi"]) for one in described.missing_ranges.get(name, [])]
    if kind == "dta" and described.readstat_variable_types[name] != "string":
        labels = {STATA_NUMBERS.get(value, value): label for value, label in labels.items()}
        # Only the rows tell which columns use .a to .z.
        if isolated or name in described.missing_user_values or not STATA_LETTERS.keys().isdisjoint(labels):
            missing = [(STATA_CODES, max(STATA_LETTERS))]
    display = described.original_variable_types[name] or ""
    measure = described.variable_measure.get(name, "unknown")
    return Metadata(
        label=described.column_names_to_labels.get(name) or "",
        value_labels=list(labels.items()),
        missing=missing,
        measure="" if measure == "unknown" else measure,
        display=display if kind == "sav" and re.fullmatch(r"(F|DOLLAR|COMMA|DOT|PCT)\d+(\.\d+)?", display) else "",
    )


STATISTICAL = FileFormat(
    reads=lambda path: path.suffix.lower() in READERS,
    open=StatisticalReader,
    write_suffixes=list(WRITERS),
    write=write_statistical,
    keeps_labels=True,
)
