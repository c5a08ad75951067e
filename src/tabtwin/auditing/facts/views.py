"""Other views of a column, about which there may be facts too: whether it is blank, its dates, and its look."""

from collections.abc import Iterator

import polars as pl

from tabtwin.auditing.facts.cells import TRAIN, Cells
from tabtwin.auditing.facts.sheet import FEWEST_CASES, MOSTLY, Sheet

DATE = r"^(\d{1,4})[-/.](\d{1,2})[-/.](\d{4}|\d{1,2})(?:$|[ T])"


def with_blankness(sheet: Sheet) -> list[Cells]:
    """For each column that is partly blank, whether it is."""
    states = pl.Series(["blank", "filled"])
    return [
        Cells(f"whether {cells.name} is blank", states.gather(cells.is_filled + 0), sheet.sides, sources=cells.columns)
        for cells in sheet.cells.values()
        if 0 < cells.filled < sheet.sizes[TRAIN]
    ]


def with_dates(sheet: Sheet) -> Iterator[Cells]:
    """The days in texts of several spellings, which a reader leaves as they are."""
    for cells in sheet.varied:
        if cells.is_text and cells.examples.str.contains(DATE).sum() > MOSTLY * len(cells.examples):
            parts = cells.values.str.extract_groups(DATE).struct.unnest()
            first, middle, last = (pl.col(name) for name in parts.columns)
            is_long = first.str.len_chars() == 4
            is_day_first = (first.cast(pl.Int32).filter(~is_long) > 12).any()
            month, day = (pl.when(is_day_first).then(a).otherwise(b) for a, b in ((middle, first), (first, middle)))
            year = last.cast(pl.Int32)
            year = pl.when(year < 100).then(1950 + (year + 50) % 100).otherwise(year)
            text = (
                pl.when(is_long)
                .then(pl.concat_str(first, middle, last, separator="-"))
                .otherwise(pl.concat_str(year, month, day, separator="-"))
            )
            days = parts.select(text.str.to_date("%Y-%m-%d", strict=False)).to_series()
            yield Cells(cells.name, days, sheet.sides, origin=f"({cells.name})")


def with_looks(sheet: Sheet) -> Iterator[Cells]:
    """Of the texts that have several, as the values of a key-value table do. An invented key may have any of them."""
    for cells in sheet.varied:
        is_key = cells.is_unique or (cells in sheet.keys and cells.filled >= 2 * cells.distinct)
        if cells.is_text and cells.distinct > FEWEST_CASES and not (is_key and sheet.may_be_invented(cells)):
            yield Cells(f"the look of {cells.name}", cells.looks, sheet.sides, f"({cells.name})", cells.columns)
