"""Two or three numbers in one cell: a blood pressure as 120/80, a position as (40.71, -74.01)."""

import re
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from tabtwin.notations.composite.protocol import Texts

NUMBER = r"-?(?:0|[1-9][0-9]{0,5})(?:\.[0-9]+)?"  # longer or padded ones are parts of keys
PLACE = "#"
TEMPLATE = r"(POINT ?)?[(\[]?#( ?[/x\u00d7] ?|[,;] |[ ;])#(\2#)?[)\]]?( ?[^\W\d]{1,5})?"
LEAST_MATCHING = 0.9  # of the filled cells
FEWEST_VALUES = 25  # fewer come back exactly as labels


@dataclass(frozen=True)
class Numbers:
    form: Literal["numbers"] = field(default="numbers", kw_only=True)
    keys: list[str]  # places from 1
    template: str

    def part_name(self, column: str, key: str) -> str:
        return f"{column}[{key}]"

    @property
    def pattern(self) -> str:
        return "^" + f"({NUMBER})".join(map(pl.escape_regex, self.template.split(PLACE))) + "$"

    def split(self, cells: pl.Series) -> Texts:
        texts = cells.str.strip_chars()
        return {key: texts.str.extract(self.pattern, int(key)) for key in self.keys}

    def join(self, parts: Texts) -> pl.Series:
        first, *after = self.template.split(PLACE)
        pieces = [pl.col(key) + text if key in parts else pl.lit(text) for key, text in zip("123", after, strict=False)]
        return pl.DataFrame(dict(parts)).select(pl.concat_str(pl.lit(first), *pieces)).to_series()


def numbers_like(template: str) -> Numbers | None:
    is_template = re.fullmatch(TEMPLATE, template) is not None
    return Numbers([str(place + 1) for place in range(template.count(PLACE))], template) if is_template else None


def find_numbers(filled: pl.Series) -> Numbers | None:
    if not filled.head(50).str.contains(r"[0-9][^0-9.]+[0-9]").any() or filled.n_unique() < FEWEST_VALUES:
        return None
    templates = filled.str.strip_chars().str.replace_all(NUMBER, PLACE)
    template = str(templates.mode().sort()[0])
    return numbers_like(template) if (templates == template).sum() >= LEAST_MATCHING * len(filled) else None
