"""Drawing one variable for the simulated people, so that they show the moments which the real ones show under noise.

The simulated rows go through the very statistic that the real ones do, so its clipping and weighting bias nothing.
"""

from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng, pick, same
from tabtwin.dp.design import FeatureEncoding, PrivateDesign, RowBatch, batches, clipped_sum, person_norms, row_weights
from tabtwin.dp.families import ROWS_LEFT, Families, FamilyVariable, Signal
from tabtwin.dp.family_queries import FamilyQueries
from tabtwin.linked.private.arrivals import Arrivals, Uses
from tabtwin.linked.private.bins import NoisyBins, encoding_for
from tabtwin.linked.private.encodings import Coding
from tabtwin.linked.private.logit import Contexts, Logit, LogitMoments

BARRED = -30.0
ARRIVAL_ROUNDS = 8
FITTED_ROWS = 4_000
MOST_ROUNDS = 9
FIRST_GAIN = 0.7  # a step overshoots, as a row feeds the next
GAINS = 0.2, 1.5  # the least and the most; clipping hides much of a later step
FEWEST_ROUNDS = 2
CLOSE = 2.5  # noise deviations
RARE_REPEATS = 0.2
CLIPPED_FROM = 0.8  # the quantile of the simulated people's norms


@dataclass(frozen=True)
class SimulatedRows:
    contexts: Contexts  # of some rows, in which each person has the same weight
    stays: float  # the share of rows that repeat the row before


class LogitFit:
    def __init__(
        self, coding: Coding, variable: FamilyVariable, bins: NoisyBins, families: Families, *, least: float, rng: Rng
    ) -> None:
        """`least` is the smallest share of the rows whose relations stand clear of the noise."""
        self._coding = coding
        self._bins = bins
        self._families = families
        self._least = least
        self._rng = rng
        self._arrivals: Arrivals | Uses | None = None
        self._rows = families[variable.table]
        self._at = variable.selected(families)
        self._same = coding.same if variable.rows == "later" else None
        numbers = np.append(np.arange(len(bins.shares)), rng.choice(len(bins.shares), FITTED_ROWS * 4, p=bins.shares))
        values = bins.draw(numbers, rng)
        outcome = encoding_for(values, variable.domain.levels if variable.domain.points else None, least)
        features = outcome.of(values)
        means = np.eye(len(bins.shares))[numbers].T @ features / np.bincount(numbers)[:, None]
        self._design = PrivateDesign(variable=variable, outcome=outcome, end=coding.whole.domain.end)
        self._given = self._design.given_features(families)
        self._logit = Logit(
            outcomes=means,
            intercepts=np.log(bins.shares),
            coefficients=np.zeros((features.shape[1], self._design.width)),
        )
        self._drawn = self._draw()
        for _ in range(2 if self._same is not None or variable.is_step or variable.anchor or coding.ceiling else 0):
            self._match(None, None)

    def measure(
        self, given: list[tuple[Signal, FeatureEncoding]], queries: FamilyQueries, *, share: float, people: float
    ) -> None:
        """Spend `share` on the variable's dependence, if there is any to measure. The real ones are about `people`."""
        variable = self._design.variable
        design = replace(self._design, given=given)
        if variable.is_step:
            rooms = [
                design.room_of(batch, self._families) for batch in batches(variable, design.outcome, self._families)
            ]
            start, room = (encoding_for(np.concatenate(own), np.zeros(0), 1.0) for own in zip(*rooms, strict=True))
            design = replace(design, room=(start, room))
        shape = (self._logit.outcomes.shape[1], design.width)
        if not min(shape):
            return
        self._design = design
        self._given = design.given_features(self._families)
        self._logit = replace(self._logit, coefficients=np.zeros(shape))
        self._drawn = self._draw()
        norms = person_norms(*design.matrices(self._families))
        bound = max(float(np.quantile(norms, CLIPPED_FROM)), 1e-6)
        people *= len(norms) / len(next(iter(self._families.values())).owners)
        measured = queries.moments(design, bound, share) / people
        noise = queries.ledger.sigma(share, bound) / people
        noise = float(np.hypot(noise, bound / np.sqrt(measured.size * len(norms))))  # the simulation has its own
        roots = np.sqrt(np.unique(self._rows.people[self._at], return_counts=True)[1])
        gain = FIRST_GAIN
        before = None
        for number in range(MOST_ROUNDS):
            matrices = design.matrices(self._families)
            lacking = measured - clipped_sum(*matrices, bound) / len(norms)
            if number >= FEWEST_ROUNDS and np.abs(lacking).max() < CLOSE * noise:
                break
            if before is not None:  # the gain that would have done best in the last round (Barzilai and Borwein)
                closed = before - lacking
                gain = float(np.clip(gain * (before * closed).sum() / max(np.square(closed).sum(), 1e-300), *GAINS))
            before = lacking
            step = gain / np.mean(roots * bound / np.maximum(person_norms(*matrices), bound))
            self._match(step * lacking, step * noise)

    def match_arrivals(self, arrivals: Arrivals | Uses) -> None:
        self._arrivals = arrivals
        weights = row_weights(self._rows.people[self._at])
        for _ in range(ARRIVAL_ROUNDS):
            arrivals.match(self._at, self._rows.values[self._design.variable.column][self._at], weights)
            self._drawn = self._draw()

    def _match(self, lacking: Floats | None, noise: float | None) -> None:
        """Move the logit by what the last draw was `lacking`, and draw again."""
        contexts = self._drawn.contexts
        own = self._logit.moments(contexts, self._logit.chances(contexts))
        products = own.products + (0 if lacking is None else lacking)
        wanted = LogitMoments(shares=self._bins.shares, products=products, stays=None)
        more = (self._same or 0) - self._drawn.stays
        if self._same is None:
            self._logit = self._logit.matched(contexts, wanted, noise)
        elif self._same < RARE_REPEATS and self._design.variable.domain.points > len(self._bins.shares):
            # Most rows in the bin of the row before are then only near it, and their share must stay free.
            repeats = self._logit.repeats(contexts) + more
            self._logit = self._logit.matched(contexts, wanted, noise).with_repeats(contexts, repeats)
        else:
            stays = float(np.clip((own.stays or 0) + more, 1e-3, 0.998))
            self._logit = self._logit.matched(contexts, replace(wanted, stays=stays), noise)
        self._drawn = self._draw()

    def _limits(self, batch: RowBatch, ceilings: Floats) -> tuple[Floats, Floats]:
        """Of the column's values. One that always rises leaves room for the rows to come."""
        coding = self._coding
        domain = coding.whole.domain
        low = np.full(len(batch.at), domain.origin)
        high = np.fmin(ceilings[batch.at], domain.end)
        last = coding.stages[-1]
        if coding.waves or (coding.lookup and coding.lookup.is_unique and last.is_step):
            high -= self._rows.values[ROWS_LEFT][batch.at]
        elif self._design.variable.is_step and not last.anchor:
            high -= self._rows.values[ROWS_LEFT][batch.at] * np.nanmin(np.append(self._bins.ends[0], domain.step)).clip(
                0
            )
        if coding.direction > 0:
            low = np.fmax(low, batch.latest)
        if coding.direction < 0:
            high = np.fmin(high, batch.latest)
        return low, np.maximum(low, high)

    def _offsets(self, batch: RowBatch, low: Floats, high: Floats) -> Floats:
        """For each row, what bars a bin that has no value within its limits."""
        bin_lows, bin_highs = self._bins.ends
        is_allowed = ~((bin_lows > high[:, None]) | (bin_highs < low[:, None]))
        offsets = np.float32(BARRED) * ~is_allowed
        if self._arrivals:
            offsets += self._arrivals.tilts(batch.at, batch.offsets[:, None] + (bin_lows + bin_highs) / 2)
        return np.asarray(offsets)

    def _draw(self) -> SimulatedRows:
        variable = self._design.variable
        coding = self._coding
        weights = np.zeros(len(self._rows.owners))
        weights[self._at] = row_weights(self._rows.people[self._at])
        weights /= weights.sum()
        repeats = self._rng.multinomial(FITTED_ROWS, weights)
        ceilings = (
            coding.ceiling.of(self._families, variable.table) if coding.ceiling else np.full(len(weights), np.inf)
        )
        seen = []
        stays = 0.0
        for batch in batches(variable, self._design.outcome, self._families):
            low, high = (limit - batch.offsets for limit in self._limits(batch, ceilings))
            is_last = self._bins.containing(batch.last)[:, None] == np.arange(len(self._logit.intercepts))
            is_last &= self._same is not None
            features = self._design.features(batch, self._given, self._families)
            contexts = Contexts(features=features, offsets=self._offsets(batch, low, high), is_last=is_last)
            values = self._values(contexts, batch, low, high)
            stays += float(weights[batch.at] @ same(values, batch.last))
            self._rows.values[variable.column][batch.at] = coding.whole.domain.snapped(values + batch.offsets)
            rows = np.repeat(np.arange(len(batch.at)), repeats[batch.at])
            seen.append((features[rows], contexts.offsets[rows], is_last[rows]))
        features, offsets, is_last = map(np.concatenate, zip(*seen, strict=True))
        return SimulatedRows(Contexts(features=features, offsets=offsets, is_last=is_last), stays)

    def _values(self, contexts: Contexts, batch: RowBatch, low: Floats, high: Floats) -> Floats:
        rng = self._rng
        bins: Ints = pick(self._logit.chances(contexts).T, rng)
        values = self._bins.draw(bins, rng)
        # What `stay` adds to a bin's chance is the chance of the very same value.
        is_repeat = contexts.is_last[np.arange(len(bins)), bins] & (
            rng.random(len(bins)) > np.exp(-max(self._logit.stay, 0))
        )
        values = np.where(is_repeat, batch.last, values)
        starts, ends = (np.clip(own[bins], low, high) for own in self._bins.ends)
        is_outside = ~np.isnan(starts) & ((values < low) | (values > high))
        return np.where(is_outside, starts + rng.random(len(bins)) * (ends - starts), values)
