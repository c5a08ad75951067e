"""`binagg` as a generator: valid rows from the bins of a private regression's release."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng, pick, positions
from tabtwin.columns.marginal import Marginal
from tabtwin.dp.counting import Ruler
from tabtwin.dp.moments import BinRelease, Fields
from tabtwin.methods.protocol import Given, unweighted
from tabtwin.regression.estimators import estimate_binagg, kept_bins

LEAST_RESIDUAL = 0.02  # in half-ranges of the target


@dataclass(frozen=True, kw_only=True)
class BinaggSettings:
    """There are none."""


@dataclass(frozen=True)
class Slot:
    """One field of the release: a variable's quantity, or which of its levels it has (one more: a quantity)."""

    ruler: Ruler
    variable: int
    choices: int  # 0 for the quantity

    @property
    def half(self) -> float:
        return self.ruler.step * (self.ruler.points - 1) / 2

    def scaled(self, values: Floats) -> Floats:
        level = positions(values, self.ruler.levels)
        if not self.choices:
            return np.where(level >= 0, 0, np.nan_to_num((values - self.ruler.origin) / (self.half or 1) - 1))
        codes = level % self.choices if self.ruler.points else np.maximum(level, 0)
        return np.asarray(codes if self.choices > 2 else 2.0 * codes - 1, float)

    def restored(self, scaled: Floats, earlier: Floats) -> Floats:
        """`earlier` is infinite where the row is still to get its quantity."""
        ruler = self.ruler
        if self.choices:
            return np.asarray(np.append(ruler.levels, np.inf)[(scaled if self.choices > 2 else scaled > 0).astype(int)])
        values = ruler.grid.snap(ruler.origin + (np.clip(scaled, -1, 1) + 1) * self.half)
        return np.where(np.isinf(earlier), values, earlier)


def slots_for(rulers: list[Ruler], target: int) -> list[Slot]:
    """The target's own field goes last. With only that, a constant stands in as the feature."""
    slots = []
    for variable in sorted(range(len(rulers)), key=lambda variable: variable == target):
        ruler = rulers[variable]
        if len(ruler.levels):
            slots.append(Slot(ruler, variable, len(ruler.levels) + bool(ruler.points)))
        if ruler.points:
            slots.append(Slot(ruler, variable, 0))
    return slots


def fields_of(slots: list[Slot]) -> Fields:
    return Fields(
        [slot.choices if slot.choices > 2 else 0 for slot in slots], [slot.choices in (1, 2) for slot in slots]
    )


@dataclass(frozen=True)
class Binagg:
    """Shaped by bin: the noisy rows, each feature's range, and the mean of z."""

    slots: list[Slot]
    rows: Floats
    low: Floats
    high: Floats
    means: Floats
    residual: Floats  # a row's residual is residual' z
    residual_sd: float

    @classmethod
    def from_release(cls, slots: list[Slot], release: BinRelease) -> "Binagg":
        fields = fields_of(slots)
        dropped = [block.start for block, count in zip(fields.blocks, fields.levels, strict=True) if count]
        design = np.delete(np.eye(fields.width), [*dropped, fields.width - 1], axis=1)
        estimate = estimate_binagg(release, design, np.eye(fields.width)[-1], intercept=True)
        kept, sums = kept_bins(release)
        if not kept.any():  # only noise: every bin as likely as the next
            kept = ~kept
            sums = release.centres
        low = release.boxes.low[kept]
        high = release.boxes.high[kept]
        return cls(
            slots,
            sums[:, 0],
            low,
            high,
            sums / sums[:, :1],
            estimate.residual,
            max(estimate.residual_sd, LEAST_RESIDUAL),
        )

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, given: Given) -> tuple[Floats, Floats]:
        fields = fields_of(self.slots)
        bins = rng.choice(len(self.rows), rows, p=self.rows / self.rows.sum())
        scaled = np.zeros((len(self.slots), rows))
        for at, block in enumerate(fields.blocks[:-1]):
            scaled[at] = self._feature(at, self.means[bins, block].T, bins, rng)
        # The fitted plane gives the target. Each bin's own mean is mostly noise, and would blur the slopes.
        scaled[-1] = -self.residual @ fields.coordinates(scaled)
        if self.slots[-1].choices:
            scaled[-1] = np.where(rng.uniform(-1, 1, rows) < scaled[-1], self.slots[-1].choices - 1, -1)
        else:
            scaled[-1] += rng.normal(0, self.residual_sd, rows)
        values = np.full((max(slot.variable for slot in self.slots) + 1, rows), np.inf)
        for slot, row in zip(self.slots, scaled, strict=True):
            values[slot.variable] = slot.restored(row, values[slot.variable])
        return unweighted(values)

    def _feature(self, at: int, means: Floats, bins: Ints, rng: Rng) -> Floats:
        """Values inside each bin's box, with about its released mean."""
        slot = self.slots[at]
        low = self.low[bins, at]
        high = self.high[bins, at]
        if slot.choices > 2:
            codes = np.arange(slot.choices)[:, None]
            return pick((np.maximum(means, 0) + 1e-3) * ((codes >= low) & (codes <= high)), rng) * 1.0
        place = np.clip((means[0] - low) / np.maximum(high - low, 1e-300), 0.01, 0.99)
        if slot.choices:
            return np.asarray(
                np.where(
                    (rng.random(len(bins)) < place) & (slot.choices > 1), high, np.minimum(low, 2 * slot.choices - 3)
                )
            )
        return np.asarray(low + (high - low) * rng.beta(2 * place, 2 * (1 - place)))

    def describe(self) -> list[str]:
        return [f"Holds {len(self.rows)} private bins with their noisy counts and means, and a regression on them."]
