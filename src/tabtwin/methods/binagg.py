"""`binagg` as a generator: valid rows from the bins of a private regression's release."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arguments import argument
from tabtwin.arrays import Floats, Ints, Rng, pick
from tabtwin.columns.fitting import ColumnSettings, label_marginal, quantity_marginal
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.observed import Observed
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.dp.fields import VariableField, layout_of_variables
from tabtwin.dp.moments import BinRelease
from tabtwin.errors import TabtwinError
from tabtwin.methods.noise_warning import warn_of_noise
from tabtwin.methods.protocol import Context, Draw, NoSettings, PrivateFit, PrivateMethod, PrivateTraining
from tabtwin.regression.estimators import estimate_binagg, kept_bins

LEAST_RESIDUAL = 0.02  # in half-ranges of the target
MOST_TERMS = 1_500
SIMULATED_ROWS = 20_000  # from which the marginals are read


@dataclass(frozen=True, kw_only=True)
class Binagg:
    """Shaped by bin: the noisy rows, each feature's range, and the mean of z."""

    fields: list[VariableField]
    rows: Floats
    low: Floats
    high: Floats
    means: Floats
    residual: Floats  # a row's residual is residual' z
    residual_sd: float

    @classmethod
    def from_release(cls, fields: list[VariableField], release: BinRelease) -> "Binagg":
        layout = layout_of_variables(fields)
        first_levels = [block.start for block, count in zip(layout.blocks, layout.levels, strict=True) if count]
        design = np.delete(np.eye(layout.width), [*first_levels, layout.width - 1], axis=1)
        estimate = estimate_binagg(release, design, np.eye(layout.width)[-1], intercept=True)
        kept, sums = kept_bins(release)
        if not kept.any():  # only noise: every bin as likely as the next
            kept = ~kept
            sums = release.centres
        return cls(
            fields=fields,
            rows=sums[:, 0],
            low=release.boxes.low[kept],
            high=release.boxes.high[kept],
            means=sums / sums[:, :1],
            residual=estimate.residual,
            residual_sd=max(estimate.residual_sd, LEAST_RESIDUAL),
        )

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, context: Context) -> Draw:
        layout = layout_of_variables(self.fields)
        bins = rng.choice(len(self.rows), rows, p=self.rows / self.rows.sum())
        scaled = np.zeros((len(self.fields), rows))
        for position, block in enumerate(layout.blocks[:-1]):
            scaled[position] = self._feature(position, self.means[bins, block].T, bins, rng)
        # The fitted plane gives the target. Each bin's own mean is mostly noise, and would blur the slopes.
        scaled[-1] = -self.residual @ layout.coordinates(scaled)
        if self.fields[-1].choices:
            scaled[-1] = np.where(rng.uniform(-1, 1, rows) < scaled[-1], self.fields[-1].choices - 1, -1)
        else:
            scaled[-1] += rng.normal(0, self.residual_sd, rows)
        values = np.full((max(field.variable for field in self.fields) + 1, rows), np.inf)
        for field, own in zip(self.fields, scaled, strict=True):
            values[field.variable] = field.restored(own, values[field.variable])
        return Draw.unweighted(values)

    def _feature(self, position: int, means: Floats, bins: Ints, rng: Rng) -> Floats:
        """Values inside each bin's box, with about its released mean."""
        choices = self.fields[position].choices
        low = self.low[bins, position]
        high = self.high[bins, position]
        if choices > 2:
            codes = np.arange(choices)[:, None]
            return pick((np.maximum(means, 0) + 1e-3) * ((codes >= low) & (codes <= high)), rng) * 1.0
        place = np.clip((means[0] - low) / np.maximum(high - low, 1e-300), 0.01, 0.99)
        if choices:
            is_second = (rng.random(len(bins)) < place) & (choices > 1)
            return np.asarray(np.where(is_second, high, np.minimum(low, 2 * choices - 3)))
        return np.asarray(low + (high - low) * rng.beta(2 * place, 2 * (1 - place)))

    def describe(self) -> list[str]:
        return [f"Holds {len(self.rows)} private bins with their noisy counts and means, and a regression on them."]


def fit_binagg(data: PrivateTraining, settings: NoSettings, rng: Rng) -> PrivateFit:
    domains = data.queries.domains
    fields = [] if data.target is None else _fields(domains, data.target)
    other_method = argument("method", "marginals")
    if len(fields) < 2 or fields[-1].choices > 2:
        raise TabtwinError(
            "binagg needs a feature, and a target that is a number or has two classes. "
            f"This target does not give that. Use {other_method}."
        )
    terms = layout_of_variables(fields).width
    if terms > MOST_TERMS:
        raise TabtwinError(f"binagg takes at most {MOST_TERMS:,} columns and categories in all. Use {other_method}.")
    release = data.queries.bin_sums(fields, rng)
    rows = max(float(release.sums[:, 0].sum()), 1.0)
    warn_of_noise(rows, 5 * terms * release.count_sigma)
    generator = Binagg.from_release(fields, release)
    simulated = generator.draw([], SIMULATED_ROWS, rng, {}).values
    return PrivateFit(generator, [_marginal(*pair) for pair in zip(domains, simulated, strict=True)], rows)


def _fields(domains: list[DiscreteDomain], target: int) -> list[VariableField]:
    """The target's own field goes last."""
    fields = []
    for variable in sorted(range(len(domains)), key=lambda variable: variable == target):
        domain = domains[variable]
        if len(domain.levels):
            fields.append(VariableField(domain, variable, len(domain.levels) + bool(domain.points)))
        if domain.points:
            fields.append(VariableField(domain, variable, 0))
    return fields


def _marginal(domain: DiscreteDomain, values: Floats) -> Marginal:
    if domain.points:
        return quantity_marginal(Observed.of(values), domain.grid, ColumnSettings(), domain.levels)
    return label_marginal(Observed.of(values))


BINAGG = PrivateMethod(fit=fit_binagg, generator=Binagg, needs_target=True, finds_missing=False)
