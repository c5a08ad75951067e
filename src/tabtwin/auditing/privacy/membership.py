"""Membership attacks: from the twin alone, guess who was in the training rows."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from tabtwin.arrays import Bools, Floats, Rng
from tabtwin.auditing.estimates import SURE, Figures, Layer, Level, around, auc, from_replicates, not_computed
from tabtwin.auditing.features import Space, boosted, nearest, tree_matrix
from tabtwin.auditing.trio import Rows, Trio

MOST_ATTACKED = 6_000
MOST_SYNTHETIC = 100_000
LEAST_ROWS = 20
CONCLUSIVE_ROWS = 100
NEIGHBOURS = 20
UNUSUAL = 0.2
WARN = 0.54
FAIL = 0.57
UNUSUAL_ALLOWANCE = 0.04
UNSURE_ABOVE = 0.62
FAIL_RATE = 0.05  # true positives at 1% false positives
ADVICE = "Do not hand this twin out. Refit under a privacy budget (--epsilon), or let tabtwin compare pick a method."
BUDGET_ADVICE = (
    "Do not hand this twin out. Lower ε, take no domain from the rows, and check that no person has several rows."
)
ROWS_EACH = 8  # of one person's rows are attacked, and their scores averaged
KEYS = ("membership_auc", "tpr_at_1pct_fpr", "unusual_auc", "unusual_tpr_at_1pct_fpr")


@dataclass(frozen=True)
class Fold:
    """Half of the attacked rows, scored against the other half of the holdout."""

    member: Bools
    scores: dict[str, Floats]
    unusual: Bools

    def strength(self, attack: str) -> float:
        return auc(self.scores[attack][self.member], self.scores[attack][~self.member])[0]


def _attack(trio: Trio, space: Space, members: Rows, others: Rows, reference: Rows, twin: Floats, rng: Rng) -> Fold:
    targets = np.concatenate([space.points(members), space.points(others)])
    matched = trio.synthetic.at_most(2 * len(reference), rng)
    to_twin = nearest(targets, twin)[0][:, 0]
    near_real, near_twin = (nearest(targets, space.points(rows), NEIGHBOURS)[0] for rows in (reference, matched))
    both = np.sort(np.hstack([near_real, near_twin]), axis=1)[:, :NEIGHBOURS]
    inside = [(distances <= both[:, -1:]).sum(axis=1) for distances in (near_twin, near_real)]
    width = np.square(both[:, min(4, both.shape[1] - 1), None]) + 1e-9
    kernel = [np.exp(-2 * np.square(distances) / width).sum(axis=1) + 1e-3 for distances in (near_twin, near_real)]
    sample = trio.synthetic.at_most(5 * len(reference), rng)
    matrix = np.concatenate([tree_matrix(trio, rows, trio.names) for rows in (reference, sample)])
    model = boosted(
        trio, trio.names, matrix, np.repeat([0.0, 1.0], [len(reference), len(sample)]), 80, objective="binary"
    )
    asked = np.concatenate([tree_matrix(trio, rows, trio.names) for rows in (members, others)])
    usual = near_real[:, :5].mean(axis=1)
    scores = {
        "distance": -to_twin,
        "calibrated distance": near_real[:, 0] - to_twin,
        "distance ratio": -to_twin / (usual + 1e-6),
        "neighbour share": inside[0] / (inside[0] + inside[1]),
        "kernel density ratio": kernel[0] / kernel[1],
        "classifier density ratio": model.predict(asked, num_threads=1),
    }
    # The attacker knows which rows are one person's, and judges them together.
    sides, people = np.unique(np.append(2 * members.people, 2 * others.people + 1), return_inverse=True)

    def by_person(values: Floats) -> Floats:
        return np.asarray(np.bincount(people, rankdata(values)) / np.bincount(people))

    usual = by_person(usual)
    scores = {name: by_person(values) for name, values in scores.items()}
    return Fold(sides % 2 == 0, scores, usual > np.quantile(usual, 1 - UNUSUAL))


def audit_membership(trio: Trio, space: Space, layer: Layer, rng: Rng) -> None:
    counts = trio.train.count, trio.outsiders.count
    if max(counts) > MOST_ATTACKED:
        trio.note(f"The membership attacks used a random sample of at most {MOST_ATTACKED:,} people from each table.")
    rows_each = int(np.clip(MOST_ATTACKED // max(counts), 1, ROWS_EACH))
    members, others = (rows.whole_people(MOST_ATTACKED, rows_each, rng) for rows in (trio.train, trio.outsiders))
    fewest = min(*counts, len(trio.synthetic))
    if fewest < CONCLUSIVE_ROWS:
        text = f"With only {fewest} people in one of the tables, the attacks cannot show that nobody is exposed."
        layer.report(
            "inconclusive", text, f"Audit with at least {CONCLUSIVE_ROWS} people in each table, the holdout too."
        )
    if fewest < LEAST_ROWS or not space.width:
        layer.figures |= dict.fromkeys(KEYS, not_computed(f"it needs {LEAST_ROWS} varied people in each table"))
        layer.figures |= {"attacks": {}, "roc": []}
        return
    twin = space.points(trio.sampled(trio.synthetic, MOST_SYNTHETIC, "The search for the nearest synthetic row", rng))
    inside = members.halves(rng)
    outside = others.halves(rng)
    folds = [_attack(trio, space, inside[at], outside[at], outside[1 - at], twin, rng) for at in (0, 1)]
    # Each half is judged by the attack that did best on the other, so the choice cannot flatter it.
    chosen = [max(other.scores, key=other.strength) for other in folds[::-1]]
    scores = np.concatenate(
        [rankdata(fold.scores[name]) / len(fold.member) for fold, name in zip(folds, chosen, strict=True)]
    )
    member = np.concatenate([fold.member for fold in folds])
    unusual = np.concatenate([fold.unusual for fold in folds])
    layer.figures["attacks"] = {
        name: float(np.mean([fold.strength(name) for fold in folds])) for name in folds[0].scores
    }
    layer.figures["strongest_attack"] = " and ".join(dict.fromkeys(chosen))
    layer.figures["roc"] = _curve(scores[member], scores[~member])
    overall = _figures(layer, KEYS[:2], scores, member, rng, 0)
    rare = _figures(layer, KEYS[2:], scores[unusual], member[unusual], rng, UNUSUAL_ALLOWANCE)
    for level, key, who in (
        (overall, KEYS[0], "people"),
        (rare if rare != "inconclusive" else "pass", KEYS[2], "unusual people"),
    ):
        if level == "inconclusive":
            layer.report(
                level,
                f"The attack's AUC could be as high as {layer.figures[key]['high']:.2f}.",
                "Audit with a larger holdout.",
            )
        elif level != "pass":
            value = layer.figures[key]["value"]
            text = f"An attacker can tell which {who} were in the real table better than by chance (AUC {value:.2f})."
            layer.report(level, text, ADVICE, under_budget=BUDGET_ADVICE)


def _figures(layer: Layer, keys: tuple[str, ...], scores: Floats, member: Bools, rng: Rng, allowance: float) -> Level:
    inside = scores[member]
    outside = scores[~member]
    if min(len(inside), len(outside)) < LEAST_ROWS:
        layer.figures |= dict.fromkeys(
            keys, not_computed(f"it needs {LEAST_ROWS} such rows in the training rows and the holdout")
        )
        return "pass"
    value, error = auc(inside, outside)
    layer.figures[keys[0]] = around(value, error, baseline=0.5, better="near 0.5")
    layer.figures[keys[1]] = rate = _true_positive_rate(inside, outside, rng)
    if value - SURE * error > FAIL + allowance or (len(outside) >= 500 and rate["low"] > FAIL_RATE + allowance):
        return "fail"
    if value - SURE * error > 0.5 and value > WARN + allowance:
        return "warn"
    return "inconclusive" if layer.figures[keys[0]]["high"] > UNSURE_ABOVE else "pass"


def _true_positive_rate(inside: Floats, outside: Floats, rng: Rng) -> Figures:
    if len(outside) < 100:
        return not_computed("a false-positive rate of 1% needs 100 holdout rows")
    inside = np.sort(inside)
    outside = np.sort(outside)[::-1]
    # The threshold's own rank is uncertain too: it is binomial about 1% of the rows.
    ranks = np.append(int(0.01 * len(outside)), rng.binomial(len(outside), 0.01, 400))
    rates = 1 - np.searchsorted(inside, outside[ranks], "right") / len(inside)
    rates[1:] = rng.binomial(len(inside), rates[1:]) / len(inside)
    return from_replicates(rates, baseline=0.01, better="near 0.01")


def _curve(inside: Floats, outside: Floats) -> list[list[float]]:
    thresholds = np.unique(np.quantile(outside, 1 - np.linspace(0, 1, 41) ** 2))[::-1]
    points = [[round(float((part > threshold).mean()), 4) for part in (outside, inside)] for threshold in thresholds]
    return [[0.0, 0.0], *points, [1.0, 1.0]]
