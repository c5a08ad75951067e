"""Does the twin keep effects at their size? Each column is regressed on the others, in both tables.

That is done on each other column alone, and on all of them together. Adjusting shows effects that others mask, but it
also takes out what runs through a third column.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tabtwin.arrays import Floats, Rng
from tabtwin.auditing.features import common_levels
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables, Capped

MOST_ROWS = 50_000
MOST_TERMS = 80
MOST_LEVELS = 5  # of one column, beside its commonest
PEOPLE_A_TERM = 10
LEAST_HOLDERS = 20  # people with a label, and without it
LARGEST_SCORE = 3.0
COLLINEAR = 0.1  # the share of a term's variance that the earlier ones must leave
RIDGE = 1e-3
BLOCKS = 100  # of people, which the bootstrap resamples
REPLICATES = 200
CLEAR = 3.0  # standard errors, about which an effect begins to count
FEWEST_EFFECTS = 1.0
SHOWN_EFFECTS = 8


@dataclass(frozen=True, kw_only=True)
class Effect:
    outcome: str
    term: str
    real: float
    twin: float
    real_error: float
    twin_error: float


@dataclass(frozen=True, kw_only=True)
class Effects:
    adjusted: bool
    count: int  # of those that are clear in the real rows
    kept: float  # their mean size in the twin, as a share of the real one
    baseline: float  # what a fresh real sample would keep
    error: float  # of the difference between those two
    most_shrunk: list[Effect]

    @property
    def shortfall(self) -> float:
        """In standard errors."""
        return (self.baseline - self.kept) / self.error


@dataclass(frozen=True)
class _Term:
    column: str
    title: str
    level: float | None = None  # for an indicator
    quantiles: Floats | None = None

    def of(self, tables: AuditTables, rows: AuditRows) -> Floats:
        """A quantity counts by its normal score, so that no long tail rules its slope."""
        values = tables.columns[self.column].quantities(rows.values[self.column])
        if self.quantiles is None:
            return np.asarray(values == self.level if self.level is not None else np.isnan(values), np.float32)
        ranks = np.linspace(0, 1, len(self.quantiles))
        distinct, groups = np.unique(self.quantiles, return_inverse=True)
        scores = ndtri(np.bincount(groups, ranks) / np.bincount(groups)).clip(-LARGEST_SCORE, LARGEST_SCORE)
        return np.asarray(np.nan_to_num(np.interp(values, distinct, scores)), np.float32)


def compare_effects(tables: AuditTables, draws: list[AuditRows], rng: Rng) -> list[Effects]:
    """The simple and the adjusted effects, where any are clear. `draws` are further samples from the twin's model."""
    real = tables.sampled(tables.train, MOST_ROWS, Capped.EFFECTS, rng)
    twins = [tables.sampled(rows, MOST_ROWS, Capped.EFFECTS, rng) for rows in (tables.synthetic, *draws)]
    people = min(real.people_count, sum(twin.people_count for twin in twins))
    terms, matrix = _chosen_terms(tables, real, min(MOST_TERMS, people // PEOPLE_A_TERM))
    if len({term.column for term in terms}) < 2:
        return []
    deviations = matrix.std(axis=1)
    moments = sum(_block_moments(np.array([term.of(tables, twin) for term in terms]), twin, rng) for twin in twins)
    of_real = _covariances(_block_moments(matrix, real, rng), deviations, rng)
    of_twin = _covariances(np.asarray(moments), deviations, rng)
    compare = functools.partial(
        _compared, terms, of_real, of_twin, people=tables.effective(real), twin_size=sum(map(len, twins)) / len(real)
    )
    compared = (compare(adjusted=adjusted) for adjusted in (False, True))
    return [effects for effects in compared if effects]


def _compared(
    terms: list[_Term], real: Floats, twin: Floats, *, people: float, twin_size: float, adjusted: bool
) -> Effects | None:
    columns = np.array([term.column for term in terms], object)
    outcomes, predictors = np.nonzero(np.tril(columns[:, None] != columns))
    real_slopes, twin_slopes = (_slopes(own, adjusted=adjusted)[:, outcomes, predictors] for own in (real, twin))
    # An empty cell of two rare labels does not vary in a bootstrap, so no error is taken below that of least squares.
    precisions = np.diag(np.linalg.inv(real[0])) if adjusted else np.ones(len(terms))
    errors = np.maximum(real_slopes[1:].std(axis=0), np.sqrt(precisions[predictors] / precisions[outcomes] / people))
    real_z = real_slopes / errors
    twin_z = twin_slopes / errors
    weights = _weight(real_z[0])
    total = float(weights @ real_z[0])
    # An effect that stands out was partly lucky, so even a fresh real sample shows less of it. Stein's lemma says by
    # how much.
    luck = (_weight(real_z[0] + 1e-3) - weights) / 1e-3
    is_clear = np.abs(real_z[0]) > CLEAR
    if total - luck.sum() < FEWEST_EFFECTS or not is_clear.any():
        return None
    # Real rows in the twin's place would have the real rows' variance, even where their people cannot be told.
    of_real = np.var(real_z[1:] @ weights)
    variance = of_real + max(np.var(twin_z[1:] @ weights), of_real / twin_size) + luck @ luck
    losses = np.where(is_clear, weights * (real_z[0] - twin_z[0]) * np.abs(real_z[0]) ** 0.5, -np.inf)
    most_shrunk = [
        Effect(
            outcome=terms[outcomes[pair]].title,
            term=terms[predictors[pair]].title,
            real=float(real_slopes[0, pair]),
            twin=float(twin_slopes[0, pair]),
            real_error=float(errors[pair]),
            twin_error=float(twin_slopes[1:, pair].std()),
        )
        for pair in np.argsort(-losses, kind="stable")[: min(SHOWN_EFFECTS, is_clear.sum())]
    ]
    return Effects(
        adjusted=adjusted,
        count=int(is_clear.sum()),
        kept=float(weights @ twin_z[0]) / total,
        baseline=1 - float(luck.sum()) / total,
        error=float(variance**0.5) / total,
        most_shrunk=most_shrunk,
    )


def _weight(z: Floats) -> Floats:
    """1 / z for a clear effect, so that a weak one counts as much as a strong one. It falls smoothly to 0 for noise."""
    z = z.clip(-1e6, 1e6)
    return np.asarray(z**5 / (z**6 + CLEAR**6))


def _chosen_terms(tables: AuditTables, real: AuditRows, most: int) -> tuple[list[_Term], Floats]:
    """Every column's first term comes before any column's second. A term that repeats others has no slope."""
    ranked = sorted(
        ((place, term) for name in tables.names[: 2 * MOST_TERMS] for place, term in _terms(tables, real, name)),
        key=lambda entry: entry[0],
    )
    terms = [term for _, term in ranked[: 2 * most]]
    matrix = np.array([term.of(tables, real) for term in terms]).reshape(len(terms), len(real))
    centred = matrix - matrix.mean(axis=1, keepdims=True)
    gram = (centred @ centred.T).astype(float)
    left = gram.copy()
    kept: list[int] = []
    for position in range(len(terms)):
        if len(kept) < most and left[position, position] > COLLINEAR * gram[position, position] + 1e-6:
            kept.append(position)
            left -= np.outer(left[position], left[position]) / left[position, position]
    kept.sort(key=lambda position: tables.names.index(terms[position].column))
    return [terms[position] for position in kept], matrix[kept]


def _terms(tables: AuditTables, real: AuditRows, name: str) -> list[tuple[int, _Term]]:
    values = tables.columns[name].quantities(real.values[name])
    known = values[~np.isnan(values)]
    least = LEAST_HOLDERS * tables.design_effect
    terms = []
    if tables.is_label(name):
        for level in common_levels(known, MOST_LEVELS + 1)[1:]:
            if (known == level).sum() >= least:
                terms.append(_Term(name, f"{name} = {tables.shown(name, level)}", level=level))
    elif len(known) - np.unique(known, return_counts=True)[1].max(initial=0) >= least:
        terms.append(_Term(name, name, quantiles=np.quantile(known, np.linspace(0, 1, 101), method="nearest")))
    if min(len(known), len(values) - len(known)) >= least:
        terms.append(_Term(name, f"{name} missing"))
    return list(enumerate(terms))


def _block_moments(matrix: Floats, rows: AuditRows, rng: Rng) -> Floats:
    """The sums of products of 1 and the terms, in each of some random blocks of people."""
    blocks = (rng.permutation(rows.people.max() + 1) % BLOCKS)[rows.people]
    extended = np.vstack([np.ones(len(rows), np.float32), matrix]).T[np.argsort(blocks, kind="stable")]
    parts = np.split(extended, np.cumsum(np.bincount(blocks, minlength=BLOCKS))[:-1])
    return np.array([part.T @ part for part in parts], float)


def _covariances(moments: Floats, deviations: Floats, rng: Rng) -> Floats:
    """Shaped (1 + replicates, terms, terms), in the real rows' standard deviations."""
    weights = np.vstack([np.ones(BLOCKS), rng.exponential(size=(REPLICATES, BLOCKS))])
    sums = np.tensordot(weights, moments, 1)
    means = sums / sums[:, :1, :1]
    covariances = means[:, 1:, 1:] - means[:, 1:, :1] * means[:, :1, 1:]
    return np.asarray(covariances / np.outer(deviations, deviations) + RIDGE * np.eye(len(deviations)))


def _slopes(covariances: Floats, *, adjusted: bool) -> Floats:
    """Shaped (1 + replicates, outcomes, predictors)."""
    if not adjusted:
        return np.asarray(covariances / np.diagonal(covariances, axis1=1, axis2=2)[:, None, :])
    precisions = np.linalg.inv(covariances)
    return np.asarray(-precisions / np.diagonal(precisions, axis1=1, axis2=2)[:, :, None])
