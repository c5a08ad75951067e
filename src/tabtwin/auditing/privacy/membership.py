"""Membership attacks: from the twin alone, guess who was in the training rows."""

import itertools
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import rankdata

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.auditing.embedding import RowEmbedding
from tabtwin.auditing.estimates import Figure, NotComputed, around, auc, from_replicates
from tabtwin.auditing.features import boosted, tree_matrix
from tabtwin.auditing.neighbours import Points, nearest, nearest_distances
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables, Capped
from tabtwin.schema.people import places_within

MOST_ATTACKED = 6_000
MOST_SYNTHETIC = 100_000
FEWEST_PEOPLE = 20
ROWS_EACH = 8  # of one person's rows are attacked, and their scores averaged
NEIGHBOURS = 20
NEAR_NEIGHBOURS = 5  # whose distance says how crowded a row's place is
CLASSIFIER_TREES = 80
UNUSUAL = 0.2  # the share of the people in the least crowded places
FALSE_POSITIVES = 0.01
REPLICATES = 400
CHOICES = 4_000  # that are simulated
MOST_REFERENCE = 3_000
MOST_HALVINGS = 3
HALVED_ROWS = 12_000  # over all halvings; with many rows, one differs little from another


@dataclass(frozen=True, kw_only=True)
class Success:
    """Of the strongest attack, on some of the people."""

    auc: Figure
    true_positive_rate: Figure  # at FALSE_POSITIVES
    error: float = 0.0  # of the AUC
    outsiders: int = 0

    @classmethod
    def unknown(cls, reason: str) -> "Success":
        return cls(auc=NotComputed(reason), true_positive_rate=NotComputed(reason))


@dataclass(frozen=True, kw_only=True)
class Membership:
    fewest_people: int  # in any of the three tables
    everyone: Success
    unusual: Success
    attacks: dict[str, float] = field(default_factory=dict)  # each one's AUC
    strongest: list[str] = field(default_factory=list)
    roc: list[tuple[float, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Fold:
    """Half of the attacked people, as each attack scores them."""

    people: Ints  # even for a member
    isolation: Floats  # as a rank from 0 to 1
    scores: dict[str, Floats]  # likewise


def attack_membership(tables: AuditTables, embedding: RowEmbedding, rng: Rng) -> Membership:
    most_people = max(tables.train.people_count, tables.outsiders.people_count)
    if most_people > MOST_ATTACKED:
        tables.caps[Capped.MEMBERSHIP] = MOST_ATTACKED
    rows_each = int(np.clip(MOST_ATTACKED // most_people, 1, ROWS_EACH))
    members = tables.train.whole_people(MOST_ATTACKED, rows_each, rng)
    others = tables.outsiders.whole_people(MOST_ATTACKED, rows_each, rng)
    fewest = min(tables.train.people_count, tables.outsiders.people_count, len(tables.synthetic))
    if fewest < FEWEST_PEOPLE or not embedding.width:
        unknown = Success.unknown(f"it needs {FEWEST_PEOPLE} varied people in each table")
        return Membership(fewest_people=fewest, everyone=unknown, unusual=unknown)
    twin = embedding.points(tables.sampled(tables.synthetic, MOST_SYNTHETIC, Capped.NEAREST_SYNTHETIC, rng))
    attacker = _Attacker(tables, embedding, twin, rng)
    halvings = int(np.clip(HALVED_ROWS // (len(members) + len(others)), 1, MOST_HALVINGS))
    # No score knows who is a member, so the scores of a fresh sample are exchangeable, and its AUC has no bias.
    real = members.beside(others)
    folds = [
        attacker.fold(own, reference=other.at_most(min(len(others), MOST_REFERENCE), rng))
        for _ in range(halvings)
        for own, other in itertools.permutations(real.halves(rng))
    ]
    people, person = np.unique(np.concatenate([fold.people for fold in folds]), return_inverse=True)
    averaged = {
        name: np.bincount(person, np.concatenate([fold.scores[name] for fold in folds])) for name in folds[0].scores
    }
    isolation = np.bincount(person, np.concatenate([fold.isolation for fold in folds]))
    is_member = people % 2 == 0
    is_unusual = isolation > np.quantile(isolation, 1 - UNUSUAL)

    def success(name: str, rows: Bools) -> float:
        return auc(averaged[name][rows & is_member], averaged[name][rows & ~is_member])[0]

    # Each half is judged by the attack that did best on the other, so the choice cannot flatter it.
    is_first = places_within(people % 2, rng) % 2 == 0
    chosen = [max(averaged, key=lambda name: success(name, half)) for half in (~is_first, is_first)]
    scores = np.where(is_first, *(rankdata(averaged[name]) for name in chosen))
    widening = _widening(np.column_stack(list(averaged.values())))
    return Membership(
        fewest_people=fewest,
        everyone=_success(scores[is_member], scores[~is_member], widening, rng),
        unusual=_success(scores[is_member & is_unusual], scores[~is_member & is_unusual], widening, rng),
        attacks={name: success(name, is_first | ~is_first) for name in averaged},
        strongest=list(dict.fromkeys(chosen)),
        roc=_roc_curve(scores[is_member], scores[~is_member]),
    )


@dataclass(frozen=True)
class _Attacker:
    """Holds the twin, and in each fold a reference: other real rows, which show what is usual."""

    tables: AuditTables
    embedding: RowEmbedding
    twin: Points
    rng: Rng

    def fold(self, attacked: AuditRows, *, reference: AuditRows) -> Fold:
        points = self.embedding.points(attacked)
        to_twin = nearest(points, self.twin)[0][:, 0]
        coordinates = points.coordinates
        some_twin = self.tables.synthetic.at_most(2 * len(reference), self.rng)
        near_real = nearest_distances(coordinates, self.embedding.points(reference).coordinates, NEIGHBOURS)
        near_twin = nearest_distances(coordinates, self.embedding.points(some_twin).coordinates, NEIGHBOURS)
        isolation = near_real[:, :NEAR_NEIGHBOURS].mean(axis=1)
        scores = {
            "distance": -to_twin,
            "calibrated distance": near_real[:, 0] - to_twin,
            "distance ratio": -to_twin / (isolation + 1e-6),
            **_density_ratios(near_twin, near_real),
            "classifier density ratio": self._classifier_scores(attacked, reference),
        }
        # The attacker knows which rows are one person's, and judges them together.
        people, person = np.unique(attacked.people, return_inverse=True)

        def by_person(values: Floats) -> Floats:
            return np.asarray(np.bincount(person, rankdata(values)) / np.bincount(person) / (len(person) + 1))

        return Fold(people, by_person(isolation), {name: by_person(own) for name, own in scores.items()})

    def _classifier_scores(self, attacked: AuditRows, reference: AuditRows) -> Floats:
        tables = self.tables
        twin = tables.synthetic.at_most(5 * len(reference), self.rng)
        matrix = np.concatenate([tree_matrix(tables, rows, tables.names) for rows in (reference, twin)])
        is_twin = np.repeat([0.0, 1.0], [len(reference), len(twin)])
        model = boosted(tables, tables.names, matrix, is_twin, objective="binary", num_iterations=CLASSIFIER_TREES)
        asked = tree_matrix(tables, attacked, tables.names)
        return np.asarray(model.predict(asked, num_threads=1))


def _density_ratios(near_twin: Floats, near_real: Floats) -> dict[str, Floats]:
    """How much denser the twin is about each row than real rows are."""
    both = np.sort(np.hstack([near_real, near_twin]), axis=1)[:, :NEIGHBOURS]
    twin_count, real_count = ((distances <= both[:, -1:]).sum(axis=1) for distances in (near_twin, near_real))
    bandwidth = np.square(both[:, min(NEAR_NEIGHBOURS, both.shape[1]) - 1, None]) + 1e-9
    twin_density, real_density = (
        np.exp(-2 * np.square(distances) / bandwidth).sum(axis=1) + 1e-3 for distances in (near_twin, near_real)
    )
    return {
        "neighbour share": twin_count / (twin_count + real_count),
        "kernel density ratio": twin_density / real_density,
    }


def _widening(scores: Floats) -> float:
    """Of the AUC's error, since halves that choose each other's attack are tied. The more so, the more those differ."""
    ranks = rankdata(scores, axis=0)
    covariance = np.cov(ranks, rowvar=False) / np.var(np.arange(len(ranks)))
    luck = np.random.default_rng(0).multivariate_normal(np.zeros(len(covariance)), covariance, (2, CHOICES))
    judged = np.take_along_axis(luck, luck[::-1].argmax(axis=-1, keepdims=True), axis=-1)
    return max(float(judged.sum(axis=0).std() / np.sqrt(2)), 1.0)


def _success(members: Floats, others: Floats, widening: float, rng: Rng) -> Success:
    if min(len(members), len(others)) < FEWEST_PEOPLE:
        return Success.unknown(f"it needs {FEWEST_PEOPLE} such rows in the training rows and the holdout")
    value, error = auc(members, others)
    error *= widening
    return Success(
        auc=around(value, error, baseline=0.5),
        true_positive_rate=_true_positive_rate(members, others, rng),
        error=error,
        outsiders=len(others),
    )


def _true_positive_rate(members: Floats, others: Floats, rng: Rng) -> Figure:
    if len(others) < 1 / FALSE_POSITIVES:
        return NotComputed("a false-positive rate of 1% needs 100 holdout rows")
    # The threshold's own rank is uncertain too: it is binomial.
    ranks = np.append(int(FALSE_POSITIVES * len(others)), rng.binomial(len(others), FALSE_POSITIVES, REPLICATES))
    thresholds = np.sort(others)[::-1][ranks]
    rates = 1 - np.searchsorted(np.sort(members), thresholds, "right") / len(members)
    rates[1:] = rng.binomial(len(members), rates[1:]) / len(members)
    return from_replicates(rates, baseline=FALSE_POSITIVES)


def _roc_curve(members: Floats, others: Floats) -> list[tuple[float, float]]:
    """Its points lie closest where false positives are few."""
    thresholds = np.unique(np.quantile(others, 1 - np.linspace(0, 1, 41) ** 2))[::-1]
    points = [(float((others > threshold).mean()), float((members > threshold).mean())) for threshold in thresholds]
    return [(0.0, 0.0), *points, (1.0, 1.0)]
