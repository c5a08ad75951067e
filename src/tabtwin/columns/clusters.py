"""A number whose values lie in separate clusters, as the latitudes of a few towns do."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.bins import Bins
from tabtwin.columns.tally import Tally

EDGE_VALUES = 15  # a gap must be wider than so many values cover on each side; by chance, one in a million is
FEWEST_PEOPLE = 20
FEWEST_CLUSTERS = 3  # two are learned well enough without help
MOST_CLUSTERS = 64


@dataclass(frozen=True)
class Clusters:
    cuts: Floats

    @classmethod
    def find(cls, tally: Tally, bins: Bins) -> "Clusters | None":
        """The cuts lie in the marginal's own gaps, so they tell nothing more of the real values."""
        values = tally.values
        below = np.arange(EDGE_VALUES, len(values) - EDGE_VALUES - 1)
        gaps = values[below + 1] - values[below]
        spans = values[EDGE_VALUES:] - values[:-EDGE_VALUES]
        edges = np.maximum(spans[below - EDGE_VALUES], spans[below + 1])
        people = np.cumsum(tally.people)
        ends = [0.0, people[-1]]
        cuts = []
        wide = np.flatnonzero(gaps > edges)
        for position in below[wide[np.argsort(-gaps[wide], kind="stable")]][: MOST_CLUSTERS - 1]:
            middle = values[position] / 2 + values[position + 1] / 2
            place = int(np.searchsorted(bins.low, middle))
            is_open = 0 < place < len(bins.low) and bins.high[place - 1] <= middle
            if is_open and np.abs(people[position] - ends).min() >= FEWEST_PEOPLE:
                ends.append(people[position])
                cuts.append(bins.high[place - 1] / 2 + bins.low[place] / 2)
        return cls(np.unique(cuts)) if len(cuts) + 1 >= FEWEST_CLUSTERS else None

    def of(self, quantities: Floats) -> Floats:
        """Each one's cluster, counted from the lowest."""
        return np.where(np.isnan(quantities), np.nan, np.searchsorted(self.cuts, quantities))

    def repaired(self, quantities: Floats, wanted: Floats, bins: Bins) -> Floats:
        """A value that missed its cluster is mirrored into it by rank, so that a narrow miss stays near the edge."""
        rows = np.flatnonzero(np.abs(self.of(quantities) - wanted) > 0)
        edges = np.concatenate([[0], bins.middle_rank(self.cuts), [1]])
        start = edges[wanted[rows].astype(np.int64)]
        width = edges[wanted[rows].astype(np.int64) + 1] - start
        folded = np.abs(((bins.middle_rank(quantities[rows]) - start) / width + 1) % 2 - 1)
        repaired = quantities.copy()
        repaired[rows] = bins.quantile(start + width * folded.clip(1e-6, 1 - 1e-6))
        return repaired
