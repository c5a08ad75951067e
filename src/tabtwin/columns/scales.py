"""A number whose range and decimals are set by a label, as a lab result's are by its test."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng, positions
from tabtwin.columns.cells import Cells
from tabtwin.columns.fitting import ColumnSettings, quantity_marginal
from tabtwin.columns.grid import find_grid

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
    cells: list[Cells]  # for each key

    @classmethod
    def fitted(
        cls, quantities: Floats, source: str, labels: Floats, *, settings: ColumnSettings, people: Ints | None
    ) -> "Scales":
        keys = []
        cells = []
        for key in np.unique(labels[~np.isnan(labels)]):
            rows = np.flatnonzero((labels == key) & ~np.isnan(quantities))
            own = None if people is None else people[rows]
            if len(rows if own is None else np.unique(own)) >= max(FEWEST_PEOPLE, 4 * settings.min_count):
                marginal = quantity_marginal(quantities[rows], find_grid(quantities[rows]), settings, np.zeros(0), own)
                assert marginal.cells
                keys.append(key)
                cells.append(marginal.cells)
        return cls(source=source, keys=np.array(keys), cells=cells)

    @property
    def has_mixed_units(self) -> bool:
        """Whether the labels' spreads are so unlike that a few rows of one would rule the mean of another."""
        deviations = [cells.moments()[1] for cells in self.cells if len(cells.low) > 1]
        return bool(deviations) and max(deviations) > MIXED_UNITS_RATIO * min(deviations)

    def mended(self, quantities: Floats, labels: Floats, rng: Rng) -> Floats:
        """Each on its label's scale. One that is far off is drawn again."""
        mended = quantities.copy()
        groups = np.where(np.isnan(quantities), -1, positions(labels, self.keys))
        for group, cells in enumerate(self.cells):
            rows = np.flatnonzero(groups == group)
            own = np.clip(quantities[rows], *cells.span)
            is_far = np.abs(own - quantities[rows]) > NARROW_MISS * np.ptp(cells.span)
            own[is_far] = cells.quantile(rng.random(int(is_far.sum())))
            mended[rows] = cells.grid.snap(own)
        return mended


def scale_source(quantities: Floats, labels: dict[str, Floats]) -> str | None:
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
    return best if best is not None and explained[best] >= LEAST_EXPLAINED else None
