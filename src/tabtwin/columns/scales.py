"""A number whose range and decimals are set by a label, as a lab result's are by its test."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Rng, positions
from tabtwin.columns.bins import Bins
from tabtwin.columns.fitting import ColumnSettings, quantity_marginal
from tabtwin.columns.grid import find_grid
from tabtwin.columns.observed import Observed

FEWEST_PEOPLE = 40  # of a label, for it to get a distribution of its own
MOST_LABELS = 200
LEAST_EXPLAINED = 0.85  # of the variance of the ranks; the labels' ranges then hardly overlap
NARROW_MISS = 0.1  # of a label's range
SEARCHED_ROWS = 5_000
MIXED_UNITS_RATIO = 20  # of the widest label's deviation to the narrowest's


@dataclass(frozen=True, kw_only=True)
class Scales:
    source: str
    keys: Floats
    bins: list[Bins]  # for each key

    @classmethod
    def fitted(cls, quantities: Observed[Floats], source: str, labels: Floats, settings: ColumnSettings) -> "Scales":
        keys = []
        bins = []
        for key in np.unique(labels[~np.isnan(labels)]):
            own = quantities.take((labels == key) & ~np.isnan(quantities.values))
            if len(np.unique(own.person_numbers)) >= max(FEWEST_PEOPLE, 4 * settings.min_count):
                marginal = quantity_marginal(own, find_grid(own.values), settings, np.zeros(0))
                assert marginal.bins
                keys.append(key)
                bins.append(marginal.bins)
        return cls(source=source, keys=np.array(keys), bins=bins)

    @property
    def has_mixed_units(self) -> bool:
        """Whether the labels' spreads are so unlike that a few rows of one would rule the mean of another."""
        deviations = [bins.moments()[1] for bins in self.bins if len(bins.low) > 1]
        return bool(deviations) and max(deviations) > MIXED_UNITS_RATIO * min(deviations)

    def repaired(self, quantities: Floats, labels: Floats, rng: Rng) -> Floats:
        """Each on its label's scale. One that is far off is drawn again."""
        repaired = quantities.copy()
        groups = np.where(np.isnan(quantities), -1, positions(labels, self.keys))
        for group, bins in enumerate(self.bins):
            rows = np.flatnonzero(groups == group)
            own = np.clip(quantities[rows], *bins.span)
            is_far = np.abs(own - quantities[rows]) > NARROW_MISS * np.ptp(bins.span)
            own[is_far] = bins.quantile(rng.random(int(is_far.sum())))
            repaired[rows] = bins.grid.snap(own)
        return repaired


def scale_source(quantities: Floats, labels: dict[str, Floats], *, least: float = LEAST_EXPLAINED) -> str | None:
    """The column whose labels explain nearly all of the quantities' ranks, if there is one."""
    rows = np.flatnonzero(~np.isnan(quantities))
    rows = rows[:: len(rows) // SEARCHED_ROWS + 1]
    if len(rows) < 2 * FEWEST_PEOPLE or not np.ptp(quantities[rows]):
        return None
    ordered = np.sort(quantities[rows])
    below = np.searchsorted(ordered, quantities[rows], "left")
    ranks = (below + np.searchsorted(ordered, quantities[rows], "right")) / len(rows) - 1
    explained = {}
    for name, values in labels.items():
        codes = np.unique(values[rows], return_inverse=True)[1]
        sizes = np.bincount(codes)
        if np.count_nonzero(sizes) <= min(MOST_LABELS, len(rows) / 10):
            explained[name] = (np.square(np.bincount(codes, ranks)) / np.maximum(sizes, 1)).sum() / (ranks @ ranks)
    best = max(explained, key=explained.__getitem__, default=None)
    return best if best is not None and explained[best] >= least else None
