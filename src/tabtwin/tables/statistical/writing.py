"""Writing SAS, SPSS and Stata files, with their labels and their codes for missing."""

import itertools
import re
import shutil
import string
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.tables.metadata import STATA_CODES, Metadata
from tabtwin.tables.names import outer_name
from tabtwin.tables.table import ColumnLayout, Layout

WRITERS = {".xpt": "xport", ".sav": "sav", ".dta": "dta"}
NAMES = {"sav": r"[^\W\d_][\w.@#$]{0,63}(?<!\.)", "dta": r"[^\W\d]\w{0,31}", "xport": r"(?a)[^\W\d]\w{0,31}"}
LONGEST_STEM = 28  # leaves room for a number
LONGEST_LABEL = {"sav": 250, "dta": 80, "xport": 40}
STATA_LETTERS = dict(enumerate(string.ascii_lowercase, STATA_CODES))


def pyreadstat_for(path: Path) -> Any:
    try:
        import pyreadstat
    except ImportError as error:
        raise TabtwinError(
            f'{path} is a SAS, SPSS or Stata file. Install the extra for them: pip install "tabtwin[stats]"'
        ) from error
    return pyreadstat


def write_statistical(stream: BinaryIO, batches: Iterable[pl.DataFrame], layout: Layout, path: Path) -> None:
    library = pyreadstat_for(path)
    kind = WRITERS[path.suffix.lower()]
    rows = pl.concat(batches)
    columns = dict(zip(_allowed_names(layout, kind), layout.columns, strict=True))
    described = {name: _metadata(name, column, kind) for name, column in columns.items()}
    if lost := [name for name, column in columns.items() if _loses(column, described[name], rows[column.name], kind)]:
        warn(f"{path.name} cannot hold all the labels and missing codes of {listing(lost, 4)}. Codes are left empty.")
    frame = pl.DataFrame({name: _values(rows[one.name], one, described[name], kind) for name, one in columns.items()})
    labels = {name: _cut(one.label, LONGEST_LABEL[kind]) for name, one in described.items() if one.label}
    settings = {"column_labels": labels, "file_label": layout.label} | _settings(described, kind)
    with tempfile.TemporaryDirectory(prefix=".tabtwin-", dir=path.parent) as folder:
        draft = Path(folder) / "table"
        try:
            getattr(library, f"write_{kind}")(frame, str(draft), **settings)
        except (library.ReadstatError, library.PyreadstatError) as error:
            raise TabtwinError(f"{path} could not be written: {error}. Write .csv or .parquet instead.") from error
        with draft.open("rb") as written:
            shutil.copyfileobj(written, stream)


def _allowed_names(layout: Layout, kind: str) -> list[str]:
    given = [outer_name(column.name) for column in layout.columns]
    taken = {name.lower() for name in given}
    names = []
    for name in given:
        if not re.fullmatch(NAMES[kind], name):
            stem = re.sub(r"^(?![A-Za-z])", "v", re.sub(r"(?a)\W+", "_", name).strip("_"))[:LONGEST_STEM]
            options = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
            name = next(option for option in options if option.lower() not in taken)
            taken.add(name.lower())
        names.append(name)
    if changed := [new for old, new in zip(given, names, strict=True) if new != old]:
        warn(f"This format does not allow some names. They became labels, of the columns {listing(changed, 4)}.")
    return names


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


def _values(values: pl.Series, column: ColumnLayout, metadata: Metadata, kind: str) -> pl.Series:
    if column.dtype.is_nested or column.dtype.name == "Binary":
        return values
    if not metadata.missing:
        return column.restore(values)
    if kind == "sav":
        return replace(column, metadata=None).restore(values)
    return pl.Series([STATA_LETTERS.get(value, value) for value in values], dtype=pl.Object)


def _settings(described: dict[str, Metadata], kind: str) -> dict[str, Any]:
    if kind == "xport":
        return {"file_format_version": 5 if all(len(name) <= 8 for name in described) else 8}
    letters: dict[Any, str] = STATA_LETTERS if kind == "dta" else {}
    labelled = {name: one.value_labels for name, one in described.items() if one.value_labels}
    coded = {name: one.missing for name, one in described.items() if one.missing}
    settings: dict[str, Any] = {
        "variable_value_labels": {
            name: {letters.get(value, value): label for value, label in pairs} for name, pairs in labelled.items()
        }
    }
    if kind == "dta":
        return settings | {"missing_user_values": {name: list(letters.values()) for name in coded}}
    return settings | {
        "missing_ranges": {
            name: [low if low == high else {"lo": low, "hi": high} for low, high in ranges]
            for name, ranges in coded.items()
        },
        "variable_measure": {name: one.measure for name, one in described.items() if one.measure},
        "variable_format": {name: one.display for name, one in described.items() if one.display},
    }


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
