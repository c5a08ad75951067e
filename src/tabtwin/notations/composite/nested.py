"""JSON objects and arrays, and so also Parquet's structs, maps and lists. A part may have parts of its own."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from tabtwin.notations.composite.json_text import as_cells, as_json, dumped, is_string, loaded, punctuation
from tabtwin.notations.composite.protocol import Texts

LENGTH = "length"
LEAST_STRINGS = 0.98  # of a field's values, for all of them to be written as strings
MOST_FIELDS = 200
MOST_ITEMS = 30
MOST_FIXED_ITEMS = 400  # of arrays that all have one length


@dataclass(frozen=True)
class Fields:
    form: Literal["fields"] = field(default="fields", kw_only=True)
    keys: list[str]
    quoted: list[str]  # the keys whose values are strings
    explicit: list[str] = field(default_factory=list)  # the keys that are written even when they are null
    spaced: bool = False
    may_be_empty: bool = False  # with no field the cell is {}, and not missing

    def part_name(self, column: str, key: str) -> str:
        return f"{column}.{key}"

    def split(self, cells: pl.Series) -> Texts:
        objects = [value if isinstance(value := loaded(cell), dict) else {} for cell in cells]
        return {
            key: as_cells([one.get(key) for one in objects], quoted=key in self.quoted, spaced=self.spaced)
            for key in self.keys
        }

    def join(self, parts: Texts) -> pl.Series:
        comma, colon = punctuation(spaced=self.spaced)
        values = _frame([as_json(parts[key], quoted=key in self.quoted) for key in self.keys])
        pairs = [
            pl.lit(dumped(key, spaced=False) + colon) + (own.fill_null("null") if key in self.explicit else own)
            for key, own in zip(self.keys, map(pl.col, values.columns), strict=True)
        ]
        is_filled = pl.any_horizontal(pl.all().is_not_null()) | self.may_be_empty
        text = "{" + pl.concat_str(pairs, separator=comma, ignore_nulls=True) + "}"
        return values.select(pl.when(is_filled).then(text)).to_series()


@dataclass(frozen=True)
class Items:
    """An array's length, and its items by their places."""

    form: Literal["items"] = field(default="items", kw_only=True)
    keys: list[str]
    quoted: bool = False
    fixed: bool = False  # all have one length, so a null keeps its place
    spaced: bool = False

    def part_name(self, column: str, key: str) -> str:
        return f"{column}.{key}" if key == LENGTH else f"{column}[{key}]"

    def split(self, cells: pl.Series) -> Texts:
        arrays = [value if isinstance(value := loaded(cell), list) else None for cell in cells]
        parts = {LENGTH: pl.Series([None if one is None else str(len(one)) for one in arrays], dtype=pl.String)}
        for key in self._places:
            items = [one[int(key)] if one and int(key) < len(one) else None for one in arrays]
            parts[key] = as_cells(items, quoted=self.quoted, spaced=self.spaced)
        return {key: parts[key] for key in self.keys}

    def join(self, parts: Texts) -> pl.Series:
        lengths = parts[LENGTH].cast(pl.Float64, strict=False) if LENGTH in parts else None
        items = []
        for key in self._places:
            own = as_json(parts[key], quoted=self.quoted)
            own = own.fill_null("null") if self.fixed else own
            items.append(own if lengths is None else own.set((lengths <= int(key)).fill_null(True), None))
        values = _frame(items or [parts[LENGTH].clear(len(parts[LENGTH]))])
        comma, _ = punctuation(spaced=self.spaced)
        texts = values.select("[" + pl.concat_str(pl.all(), separator=comma, ignore_nulls=True) + "]").to_series()
        return texts if lengths is None else texts.set(lengths.is_null(), None)

    @property
    def _places(self) -> list[str]:
        return [key for key in self.keys if key.isdecimal()]


def _frame(columns: list[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(place): values for place, values in enumerate(columns)})


def find_fields(objects: list[dict[str, Any]], *, spaced: bool, has_missing: bool) -> Fields:
    present = Counter(key for one in objects for key in one)
    common = {key for key, _ in present.most_common(MOST_FIELDS)}
    keys = [key for key in dict.fromkeys([*max(objects, key=len), *present]) if key in common]
    values = {key: [one[key] for one in objects if one.get(key) is not None] for key in keys}
    empty = sum(all(value is None for value in one.values()) for one in objects)
    return Fields(
        keys,
        quoted=[key for key in keys if _are_strings(values[key])],
        explicit=[key for key in keys if present[key] - len(values[key]) >= len(objects) - present[key]],
        spaced=spaced,
        may_be_empty=not has_missing or empty > len(objects) / 10,
    )


def find_items(arrays: list[list[Any]], *, spaced: bool) -> Items:
    lengths = set(map(len, arrays))
    fixed = len(lengths) == 1 and max(lengths) <= MOST_FIXED_ITEMS
    places = range(max(lengths) if fixed else min(max(lengths), MOST_ITEMS))
    items = [item for one in arrays for item in one if item is not None]
    return Items([LENGTH, *map(str, places)], quoted=_are_strings(items), fixed=fixed, spaced=spaced)


def _are_strings(values: list[Any]) -> bool:
    return sum(map(is_string, values)) >= LEAST_STRINGS * len(values) > 0
