"""What an SPSS, Stata or SAS file says about a column, beside its values."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import polars as pl

from tabtwin.notations.dtypes import Scalar

STATA_CODES = 2_147_483_622  # for .a, as Stata itself stores it; .b is one more


@dataclass(frozen=True, kw_only=True)
class Metadata:
    label: str = ""
    value_labels: list[tuple[Scalar, str]] = field(default_factory=list)
    missing: list[tuple[Scalar, Scalar]] = field(default_factory=list)  # ranges of codes, both ends included
    measure: str = ""  # nominal, ordinal or scale
    display: str = ""  # the format of a number, such as F8.2

    @property
    def has_labels(self) -> bool:
        return bool(self.label or self.value_labels or self.missing)

    def is_missing(self, values: pl.Series) -> pl.Series:
        found = pl.repeat(False, len(values), eager=True)
        for low, high in self.missing:
            if values.dtype == pl.String if isinstance(low, str) else values.dtype.is_numeric():
                found |= ((values >= low) & (values <= high)).fill_null(False)
        return found

    def is_code(self, value: Scalar) -> bool:
        return bool(self.is_missing(pl.Series([value]))[0])

    def without_codes(self, values: pl.Series, kept: Collection[Scalar] = ()) -> pl.Series:
        """The values, empty where they are codes for missing, other than the `kept` ones."""
        if not self.missing:
            return values
        codes = values.filter(self.is_missing(values)).unique()
        return values.replace([code for code in codes if code not in kept], None)

    def labelling(self, values: Collection[Scalar]) -> "Metadata":
        return replace(self, value_labels=[pair for pair in self.value_labels if pair[0] in values])
