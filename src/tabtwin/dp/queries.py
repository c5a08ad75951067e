"""What a private generator may ask about its variables. Every answer is noisy, and is paid for in the ledger."""

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.column import Values
from tabtwin.dp.counting import CountQueries
from tabtwin.dp.discovery import noisy_row_count
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.dp.fields import VariableField, layout_of_variables
from tabtwin.dp.ledger import Ledger
from tabtwin.dp.moments import BinRelease, release_bins
from tabtwin.dp.rows import DomainRows


class VariableQueries:
    def __init__(self, rows: DomainRows, ledger: Ledger, domains: list[DiscreteDomain]) -> None:
        self._rows = rows
        self.ledger = ledger
        self.domains = domains  # one for each variable

    def row_count(self, share: float) -> float:
        return noisy_row_count(self.ledger, share, sum(self._rows.source.map(len)))

    def counts(self) -> CountQueries:
        """For histograms and joint counts."""
        return CountQueries(self._rows, self.ledger, self.domains)

    def bin_sums(self, fields: list[VariableField], rng: Rng) -> BinRelease:
        """Counts and sums in private bins, for all that is left of the budget."""

        def scaled(values: Values) -> Floats:
            return np.array([field.scaled(values[field.domain.name]) for field in fields])

        return release_bins(self.ledger, layout_of_variables(fields), self._rows.map_in_place(scaled), rng)
