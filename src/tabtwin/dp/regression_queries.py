"""What a private regression may ask about its columns. Every answer is noisy, and is paid for in the ledger."""

from dataclasses import replace
from typing import Literal

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.column import Column
from tabtwin.dp.fields import ColumnField, layout_of_columns
from tabtwin.dp.ledger import Ledger
from tabtwin.dp.moments import BinRelease, GramRelease, private_means, release_bins, release_gram
from tabtwin.dp.rows import DomainRows
from tabtwin.tables.partitioned import InMemory

Missing = Literal["drop", "keep", "impute"]
MEANS_SHARE = 0.08  # of what is left of the budget


class RegressionQueries:
    """The columns are the features, then the target."""

    def __init__(self, rows: DomainRows, ledger: Ledger, missing: Missing) -> None:
        columns = [domain.column for domain in rows.domains.values()]
        values = _usable_values(rows, columns, missing)
        self._ledger = ledger
        self.fields = [
            _field(column, own, rows, keeps_codes=missing == "keep")
            for column, own in zip(columns, values, strict=True)
        ]
        self._scaled = np.array([field.scaled(own) for field, own in zip(self.fields, values, strict=True)])

    def release_means(self, *, impute: bool, standardize: bool) -> None:
        """Find each numeric feature's mean and scale, and record them in its field."""
        numeric = [position for position, field in enumerate(self.fields[:-1]) if not field.is_label]
        purposes = [purpose for purpose, wanted in (("imputing", impute), ("standardising", standardize)) if wanted]
        if not numeric or not purposes:
            return
        step = f"means and scales, for {' and '.join(purposes)}"
        means, deviations = private_means(self._ledger, step, MEANS_SHARE * self._ledger.left, self._scaled[numeric])
        for position, mean, deviation in zip(numeric, means.tolist(), deviations.tolist(), strict=True):
            field = self.fields[position]
            if impute:
                field = replace(field, fill=mean)
            if standardize:
                field = replace(field, mean=field.middle + field.half * mean, sd=field.half * deviation)
            self.fields[position] = field
            self._scaled[position, np.isnan(self._scaled[position])] = mean

    def bin_sums(self, rng: Rng) -> BinRelease:
        return release_bins(self._ledger, layout_of_columns(self.fields), InMemory([self._scaled]), rng)

    def second_moments(self) -> GramRelease:
        return release_gram(self._ledger, layout_of_columns(self.fields), self._scaled)


def _usable_values(rows: DomainRows, columns: list[Column], missing: Missing) -> list[Floats]:
    """Whether a row is dropped depends on that row alone, so neighbouring tables stay neighbours."""
    read = rows.collect()
    values = [read[one.name] if missing == "keep" else one.quantities(read[one.name]) for one in columns]
    usable = np.ones(len(values[0]), bool)
    for column, own in zip(columns, values, strict=True):
        is_imputed = missing == "impute" and column.bounds is not None and column is not columns[-1]
        if not is_imputed:
            usable &= ~np.isnan(own)
    return values if usable.all() else [own[usable] for own in values]


def _field(column: Column, values: Floats, rows: DomainRows, *, keeps_codes: bool) -> ColumnField:
    ends = [*(column.bounds or (0, 1)), *(column.codes if keeps_codes else ())]
    is_from_data = column.name in rows.source.exempt and not rows.source.schema.columns[column.name].bounds
    if column.bounds and is_from_data and not np.isnan(values).all():
        ends = [np.nanmin(values), np.nanmax(values)]
    return ColumnField.of(column, float(min(ends)), float(max(ends)))
