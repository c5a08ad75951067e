"""Slugs, file paths and URLs in their look. A host is always one that is reserved for examples."""

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from tabtwin.applications.drawn import Cells, Drawn, where_filled
from tabtwin.arrays import Ints
from tabtwin.schema.headers import Header
from tabtwin.schema.personal_labels import personal_labels
from tabtwin.schema.spec import FEWEST_PEOPLE

SLUG = r"^[a-z0-9]+([-_][a-z0-9]+)*$"
URL = r"^(https?://)[^/\s]+"
FILE = r"^[^@:\s]*/[^@:/]*$|^[^@:/\s]+\.(jpe?g|png|gif|webp|svg|pdf|docx?|xlsx?|csv|txt|zip)$"
ENDING = r"(\.[A-Za-z][A-Za-z0-9]{1,3}|/)$"
HOST = "example.org"
MOSTLY = 0.9
LONGEST_SLUG = 40


@dataclass(frozen=True, kw_only=True)
class Located:
    """Between a fixed start and an ending: a slug of the row's `source`, or of a filler word."""

    form: Literal["located"] = "located"
    column: str
    start: str = ""
    endings: dict[str, float]  # with their shares
    source: str = ""

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def text(self) -> str:
        return f"{self.column} is the slug of {self.source}" if self.source else ""

    def filled(self, table: str, drawn: Drawn) -> Cells:
        numbers = drawn.value_numbers(table, self.column)
        numbered = "-" + pl.Series(numbers + 1).cast(pl.String)
        slugs = pl.Series(_words()).gather((numbers * 7_919 + drawn.seed % 997) % len(_words())) + numbered
        if self.source:
            own = _slugs(drawn.cells(table, self.source)).str.head(LONGEST_SLUG).str.strip_chars("-").replace("", None)
            is_free = own.is_first_distinct() & (drawn.before.get(table, 0) == 0)
            slugs = own.zip_with(is_free, own + numbered).fill_null(slugs)
        shares = np.cumsum(list(self.endings.values()))
        endings = pl.Series(list(self.endings)).gather(np.searchsorted(shares[:-1], numbers * 0.618 % 1 * shares[-1]))
        return {self.column: where_filled(drawn.cells(table, self.column), self.start + slugs + endings)}


@functools.cache
def _words() -> list[str]:
    from faker.providers.lorem.en_US import Provider

    return sorted({word for word in Provider.word_list if word.isalpha() and word.islower()})


def _slugs(texts: pl.Series) -> pl.Series:
    letters = texts.cast(pl.String).str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[^a-z0-9\s_-]", "")
    return letters.str.replace_all(r"[\s-]+", "-").str.strip_chars("-_")


def find_locations(frame: pl.DataFrame, invented: list[str], people: Ints) -> Iterator[Located]:
    texts = frame.select(pl.col(pl.String))
    for cells in (cells for cells in texts if cells.name in invented):
        is_filled = (cells != "").fill_null(False)
        own = cells.filter(is_filled)
        holders = people[is_filled.to_numpy()]
        if own.is_empty():
            continue
        if own.str.contains(f"{URL}|{FILE}").sum() >= MOSTLY * len(own) and own.str.contains("[A-Za-z]").any():
            yield Located(column=cells.name, start=_start(own, holders), endings=_endings(own, holders))
        elif own.str.contains(SLUG).sum() >= MOSTLY * len(own):
            stems = own.str.replace(r"-\d+$", "")
            others = [other for other in texts if other.name != cells.name]
            slugs = [_slugs(other.filter(is_filled)) for other in others]
            matches = [int(((one == own) | (one == stems)).sum()) for one in slugs]
            source = others[int(np.argmax(matches))].name if 2 * max(matches, default=0) > len(own) else ""
            if "slug" in Header(cells.name).words or (source and own.str.contains("-").any()):
                yield Located(column=cells.name, endings={"": 1.0}, source=source)


def _start(paths: pl.Series, holders: Ints) -> str:
    """The folders that all paths share, as far as they are plain words."""
    scheme = paths.str.extract(URL).drop_nulls().mode().sort()
    shared = os.path.commonprefix(paths.str.replace(URL, "").to_list())  # noqa: RUF071 (they may be URLs)
    folders = re.match(r"/?([a-z_-]+/)*", shared)
    assert folders
    is_common = len(np.unique(holders)) >= FEWEST_PEOPLE and not personal_labels(pl.Series([folders[0]]), Header(""))[0]
    start = folders[0] if is_common else "/" * shared.startswith("/")
    return f"{scheme[0]}{HOST}/{start.lstrip('/')}" if len(scheme) else start


def _endings(paths: pl.Series, holders: Ints) -> dict[str, float]:
    endings = paths.str.replace(URL, "").str.extract(ENDING).fill_null("")
    counts = (
        pl.DataFrame({"ending": endings, "holder": holders}).group_by("ending").agg(pl.len(), pl.n_unique("holder"))
    )
    common = counts.filter(pl.col("holder") >= FEWEST_PEOPLE).sort("ending")
    return {ending: round(rows / len(paths), 3) for ending, rows, _ in common.rows()} or {"": 1.0}
