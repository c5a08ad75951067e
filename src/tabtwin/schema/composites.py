"""Finding the columns whose cells have parts, or taking them from the schema."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from tabtwin.notations.composite.codes import CODE_SUFFIX, Codes
from tabtwin.notations.composite.json_text import Number, as_cells, is_string, loaded
from tabtwin.notations.composite.nested import LENGTH, Fields, Items, find_fields, find_items
from tabtwin.notations.composite.numbers import Numbers, find_numbers, numbers_like
from tabtwin.notations.composite.options import Options, common_options, find_listed_options
from tabtwin.notations.composite.ranges import SHAPE, RangeCell
from tabtwin.notations.spelling import MISSING_PATTERN
from tabtwin.schema.headers import Header
from tabtwin.schema.personal_data import personal_shape
from tabtwin.schema.personal_labels import personal_labels
from tabtwin.schema.spec import JSON_SPLITS, ColumnSchema, Schema
from tabtwin.tables.table import Composite, Layout, Structure

LEAST_JSON = 0.8  # of the filled cells
PROBED_CELLS = 2_000


def find_structure(cells: pl.Series, declared: str | None) -> tuple[Structure | None, pl.Series]:
    """The structure of a column of text, and the filled cells that do not have it."""
    filled = cells.filter(~cells.str.strip_chars().str.contains(MISSING_PATTERN))
    has_missing = len(filled) < len(cells)
    if declared == RangeCell.form:
        return RangeCell(), filled.filter(RangeCell().split(filled)[SHAPE].is_null())
    if filled.is_empty():
        return None, filled
    if declared is None or declared in JSON_SPLITS:
        for kind, opening in ((dict, r"^\s*\{"), (list, r"^\s*\[")):
            if filled.str.contains(opening).sum() < LEAST_JSON * len(filled):
                continue
            values = list(map(loaded, filled))
            odd = filled.filter(pl.Series([not isinstance(value, kind) for value in values]))
            if len(odd) <= (1 - LEAST_JSON) * len(filled):
                own: list[Any] = [value for value in values if isinstance(value, kind)]
                spaced = filled.str.contains(r'": |["\d], ').sum() > filled.str.contains(r'":\S|["\d],\S').sum()
                if kind is dict:
                    fields = find_fields(own, spaced=spaced, has_missing=has_missing)
                    return None if _are_personal(fields.keys, cells.name) else fields, odd
                return _array_structure(own, cells.name, spaced=spaced, as_items=declared == "items"), odd
    if declared in JSON_SPLITS:
        return None, filled
    numbers = numbers_like(declared) if declared else find_numbers(filled)
    if numbers and (declared or not (Header(cells.name).is_key or personal_shape(filled))):
        return numbers, filled.filter(~filled.str.strip_chars().str.contains(numbers.pattern))
    return _listed_options(cells, declared), filled.clear()


def _listed_options(cells: pl.Series, separator: str | None) -> Options | None:
    filled = cells.filter(cells.str.strip_chars() != "")
    if separator:
        ticks = Options([], separator).ticks(filled).to_list()
        options: Options | None = Options(common_options(ticks, least_covered=0), separator)
    elif find_listed_options(filled.gather_every(len(filled) // PROBED_CELLS + 1)):
        options = find_listed_options(filled)
    else:
        options = None
    if options is None or _are_people(options.keys, cells.name):
        return None
    return replace(options, at_least_one=len(filled) == len(cells))


def _array_structure(arrays: list[list[Any]], name: str, *, spaced: bool, as_items: bool) -> Options | Items:
    """A set of labels, or else a sequence."""
    items = [item for one in arrays for item in one]
    quoted = all(map(is_string, items))
    are_labels = quoted or all(isinstance(item, Number) and item.isdecimal() for item in items)
    if are_labels and not as_items:
        is_set = sum(len(set(one)) for one in arrays) >= 0.98 * len(items) and len(set(map(len, arrays))) > 1
        keys = as_cells(list(common_options(arrays)), quoted=quoted, spaced=False).to_list() if is_set else []
        if keys and not _are_people(keys, name):
            return Options(keys, ", " if spaced else ",", array=True, quoted=quoted, at_least_one=all(arrays))
    return find_items(arrays, spaced=spaced)


def _are_people(options: list[str], name: str) -> bool:
    """Each option would become a column's name."""
    header = Header(name.removesuffix("s"))
    return header.names_people or (header.is_key and not header.names_no_people) or _are_personal(options, name)


def _are_personal(keys: list[str], name: str) -> bool:
    texts = pl.Series(name, keys, pl.String)
    return (
        personal_labels(texts, Header(name)).sum() > len(texts) / 2
        or personal_shape(texts.alias("" if Header(name).names_people else name)) is not None
    )


def split_setting(structure: Structure) -> str | None:
    """How a schema declares it. Codes need only their own column's entry."""
    if isinstance(structure, Options) and not structure.array:
        return structure.separator
    if isinstance(structure, Numbers):
        return structure.template
    return None if isinstance(structure, Codes) else structure.form


def is_part(name: str, declared: Schema) -> bool:
    """Whether a schema's entry is for a part of another column."""
    wholes = [whole for whole, column in declared.columns.items() if column.split]
    is_code = name.endswith(CODE_SUFFIX) and name.removesuffix(CODE_SUFFIX) in declared.columns
    return is_code or any(name.startswith((f"{whole}.", f"{whole}[")) for whole in wholes)


def declared_composites(layout: Layout, declared: Schema) -> list[Composite]:
    """Those whose every part the schema names, so that no row has a say. Outer ones come first."""
    composites = []
    known = {column.name: column for column in layout.columns}
    for name in sorted(declared.columns, key=len):
        structure = _declared_structure(name, declared, known)
        if structure and structure.keys and name in known:
            composites.append(Composite(known[name], structure))
            known |= {part: replace(known[name], name=part) for part in composites[-1].parts.values()}
    return composites


def _declared_structure(name: str, declared: Schema, known: Collection[str]) -> Structure | None:
    setting = declared.columns[name].split
    entries = {part: one for part, one in declared.columns.items() if part not in known and one.kind != "drop"}
    if setting is None:
        codes = entries.get(name + CODE_SUFFIX)
        return Codes([str(code) for code in codes.values or []]) if codes else None
    inner = Schema({part: one for part, one in entries.items() if part.startswith(name)})
    own = {part[len(name) :]: one for part, one in inner.columns.items() if not is_part(part, inner)}
    if setting == RangeCell.form:
        return RangeCell([key for key in RangeCell().keys if f".{key}" in own])
    if setting == "fields":
        fields = {rest[1:]: one for rest, one in own.items() if rest.startswith(".")}
        return Fields(list(fields), quoted=[key for key, one in fields.items() if _is_quoted(one)])
    places = {rest[1:-1]: one for rest, one in own.items() if rest.startswith("[") and rest.endswith("]")}
    if setting == "items":
        keys = [LENGTH] * (f".{LENGTH}" in own) + sorted(filter(str.isdecimal, places), key=int)
        return Items(keys, quoted=any(map(_is_quoted, places.values())))
    if setting == "options":
        return Options(list(places), ",", array=True, quoted=not all(map(str.isdecimal, places)))
    if numbers := numbers_like(setting):
        return replace(numbers, keys=[key for key in numbers.keys if key in places])
    return Options(list(places), setting)


def _is_quoted(column: ColumnSchema) -> bool:
    if column.values:
        return isinstance(column.values[0], str)
    is_number = column.kind in ("number", "integer") and not column.format
    return not (column.split in JSON_SPLITS or column.kind == "boolean" or is_number)
