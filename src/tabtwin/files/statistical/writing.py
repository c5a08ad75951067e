"""Writing SAS, SPSS and Stata files, with their labels and their codes for missing.

Each file is read back. A column whose values did not come back equal is then stored as text.
"""

import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.files.statistical.dates import CONVENTIONS, as_numbers, as_times
from tabtwin.files.statistical.library import STATA_LETTERS, pyreadstat_for, read_stored
from tabtwin.files.statistical.names import allowed_names
from tabtwin.losses import lose
from tabtwin.tables.metadata import STATA_CODES, Metadata
from tabtwin.tables.names import outer_name
from tabtwin.tables.table import ColumnLayout, Layout

WRITERS = {".xpt": "xport", ".sav": "sav", ".dta": "dta"}
LONGEST_LABEL = {"sav": 250, "dta": 80, "xport": 40}
XPORT_5_NAME = 8  # bytes; version 8 holds more, but fewer programs read it
XPORT_5_TEXT = 200
STATA_LIMIT = 2.0**1023  # numbers from here on are its codes for missing
OTHER_FORMATS = "Write .csv or .parquet instead."


@dataclass(frozen=True)
class StoredVariable:
    values: pl.Series
    metadata: Metadata


def write_statistical(stream: BinaryIO, batches: Iterable[pl.DataFrame], layout: Layout, path: Path) -> None:
    library = pyreadstat_for(path)
    kind = WRITERS[path.suffix.lower()]
    rows = pl.concat(batches)
    names = allowed_names([outer_name(column.name) for column in layout.columns], kind)
    columns = dict(zip(names, layout.columns, strict=True))
    variables = {name: _variable(rows[one.name], one, _metadata(name, one, kind)) for name, one in columns.items()}
    with tempfile.TemporaryDirectory(prefix=".tabtwin-", dir=path.parent) as folder:
        draft = Path(folder) / "table"
        try:
            changed = _write(draft, variables, kind, layout.label)
            for name in changed:
                texts = columns[name].spell(rows[columns[name].name])
                variables[name] = StoredVariable(texts, Metadata(label=variables[name].metadata.label))
            if changed and (unheld := _write(draft, variables, kind, layout.label)):
                raise TabtwinError(f"{path} cannot hold the texts of {listing(unheld, 4)}. {OTHER_FORMATS}")
        except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
            raise TabtwinError(f"{path} could not be written: {error}. {OTHER_FORMATS}") from error
        with draft.open("rb") as written:
            shutil.copyfileobj(written, stream)
    if changed:
        warn(f"{path.name} cannot hold the values of {listing(changed, 4)} exactly, so they are written as text.")
    _note_differences(path, columns, variables, rows, kind)


def _note_differences(
    path: Path, columns: dict[str, ColumnLayout], variables: dict[str, StoredVariable], rows: pl.DataFrame, kind: str
) -> None:
    if renamed := [f"{one.name!r} is {name}" for name, one in columns.items() if name != outer_name(one.name)]:
        warn(f"{path.name} does not allow some names: {listing(renamed, 4)}. An old name fills an empty label.")
    if lost := [name for name, one in columns.items() if _loses(one, variables[name].metadata, rows[one.name], kind)]:
        lose(
            "labels",
            f"{path.name} cannot hold all the labels and missing codes of {listing(lost, 4)}. Codes are left empty.",
            columns=lost,
        )
    if zoned := [name for name, one in variables.items() if getattr(one.values.dtype, "time_zone", None)]:
        warn(f"{path.name} has no time zones, so the times of {listing(zoned, 4)} are in UTC.")
    texts = {name: one.values for name, one in variables.items() if one.values.dtype == pl.String}
    if padded := [name for name, values in texts.items() if values.str.ends_with(" ").any()]:
        lose(
            "values",
            f"{path.name} pads texts with spaces, so those at the end of texts in {listing(padded, 4)} are lost.",
            columns=padded,
        )


def _variable(values: pl.Series, column: ColumnLayout, metadata: Metadata) -> StoredVariable:
    if not (column.dtype.is_nested or column.dtype.name == "Binary"):
        values = (replace(column, metadata=None) if metadata.missing else column).restore(values)
    is_typed = values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean
    return StoredVariable(values if is_typed else values.cast(pl.String), metadata)


def _write(draft: Path, variables: dict[str, StoredVariable], kind: str, label: str) -> list[str]:
    """Write the file, and name the variables that it does not give back."""
    stored = {name: _stored(one, kind) for name, one in variables.items()}
    frame = pl.DataFrame({name: one.values for name, one in stored.items()})
    getattr(pyreadstat_for(draft), f"write_{kind}")(frame, str(draft), file_label=label, **_settings(stored, kind))
    cells = read_stored(draft, kind)[0].values()
    return [
        name
        for name, back in zip(variables, cells, strict=True)
        if not _is_same(variables[name].values, as_times(back, kind, stored[name].metadata.display))
    ]


def _stored(variable: StoredVariable, kind: str) -> StoredVariable:
    """The variable as pyreadstat takes it."""
    values = variable.values
    metadata = variable.metadata if kind == "sav" else replace(variable.metadata, display="")
    if values.dtype.base_type() in CONVENTIONS[kind].written:
        values, display = as_numbers(values, kind)
        return StoredVariable(values, replace(metadata, display=display))
    if values.dtype.is_temporal() or values.dtype.is_decimal():
        values = values.cast(pl.String if values.dtype.is_decimal() else pl.Int64).cast(pl.Float64)
    if values.dtype == pl.String:
        values = values.fill_null("")  # or pyreadstat fails on a long text beside a missing one
    if values.dtype == pl.Int32 and not values.is_between(-(2**31) + 1, STATA_CODES - 2).all():
        values = values.cast(pl.Float64)
    if kind == "dta" and values.dtype.is_float():  # pyreadstat would stop at a larger one
        values = values.set((values.cast(pl.Float64).abs() >= STATA_LIMIT).fill_null(False), None)
    if kind == "dta" and metadata.missing:
        values = pl.Series([STATA_LETTERS.get(value, value) for value in values], dtype=pl.Object)
    return StoredVariable(values, metadata)


def _is_same(values: pl.Series, back: pl.Series) -> bool:
    if values.dtype == pl.String:
        # A transport file cannot tell blank last rows from its padding.
        own, read = (texts.fill_null("").str.strip_chars_end(" ") for texts in (values, back))
        return own.equals(read.extend_constant("", max(len(own) - len(read), 0)).head(len(own)))
    if values.dtype.is_temporal() != back.dtype.is_temporal():
        return False
    if values.dtype.is_decimal():
        back = back.cast(pl.String)
    return values.equals(back.cast(values.dtype, strict=False))


def _metadata(name: str, column: ColumnLayout, kind: str) -> Metadata:
    """As much as the format can hold. SPSS and Stata each have their own way to code missing."""
    metadata = column.metadata or Metadata()
    if not metadata.label and (name != outer_name(column.name) or len(column.titles) > 1):
        metadata = replace(
            metadata, label=column.titles[1] if name == outer_name(column.name) else outer_name(column.name)
        )
    owner = "dta" if any(low == STATA_CODES for low, _ in metadata.missing) else "sav"
    labels = metadata.value_labels
    if kind != owner:
        labels = [(value, label) for value, label in labels if not metadata.is_code(value)]
        metadata = replace(metadata, missing=[])
    if kind == "dta":
        labels = [(int(value), label) for value, label in labels if not isinstance(value, str) and value % 1 == 0]
    return replace(metadata, value_labels=labels)


def _loses(column: ColumnLayout, written: Metadata, values: pl.Series, kind: str) -> bool:
    own = column.metadata or Metadata()
    loses_codes = not written.missing and own.is_missing(values).any()
    return loses_codes or len(own.value_labels) > (0 if kind == "xport" else len(written.value_labels))


def _settings(variables: dict[str, StoredVariable], kind: str) -> dict[str, Any]:
    described = {name: one.metadata for name, one in variables.items()}
    settings: dict[str, Any] = {
        "column_labels": {name: _cut(one.label, LONGEST_LABEL[kind]) for name, one in described.items() if one.label},
        "variable_format": {name: one.display for name, one in described.items() if one.display},
    }
    if kind == "xport":
        texts = [one.values for one in variables.values() if one.values.dtype == pl.String]
        has_long_text = any((values.str.len_bytes() > XPORT_5_TEXT).any() for values in texts)
        has_long_name = any(len(name) > XPORT_5_NAME for name in variables)
        return settings | {"file_format_version": 8 if has_long_text or has_long_name else 5}
    letters: dict[Any, str] = STATA_LETTERS if kind == "dta" else {}
    labelled = {name: one.value_labels for name, one in described.items() if one.value_labels}
    coded = {name: one.missing for name, one in described.items() if one.missing}
    settings["variable_value_labels"] = {
        name: {letters.get(value, value): label for value, label in pairs} for name, pairs in labelled.items()
    }
    if kind == "dta":
        return settings | {"missing_user_values": {name: list(letters.values()) for name in coded}}
    return settings | {
        "missing_ranges": {
            name: [low if low == high else {"lo": low, "hi": high} for low, high in ranges]
            for name, ranges in coded.items()
        },
        "variable_measure": {name: one.measure for name, one in described.items() if one.measure},
    }


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
