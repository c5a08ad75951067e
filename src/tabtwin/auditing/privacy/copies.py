"""Exact and near copies of training rows, against those of holdout rows and those among real rows."""

import numpy as np
from scipy.stats import binom

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.auditing.closeness import Closeness
from tabtwin.auditing.estimates import Layer, Level, share, worst
from tabtwin.auditing.privacy.membership import ADVICE, BUDGET_ADVICE
from tabtwin.auditing.privacy.people import OWN_HOLDOUT
from tabtwin.auditing.privacy.singling import FAIL_CHANCE, FEWEST_CAUGHT, HOLDOUT_SEEN, WARN_CHANCE
from tabtwin.auditing.trio import Trio

NEAR = 0.25  # a near copy is at most this share of the way to the second-nearest real row
LARGE_EXCESS = 0.005  # share of the training rows


def _is_near(distances: Floats) -> Bools:
    return np.asarray(distances[:, 0] < NEAR * distances[:, -1])


def audit_copies(trio: Trio, closeness: Closeness, layer: Layer) -> None:
    count = len(trio.train)
    equal = closeness.synthetic_equal[closeness.synthetic_equal >= 0]
    holdout_share = float(closeness.member[closeness.real_equal[count:]].mean())
    layer.figures["exact_copies"] = share(
        closeness.member[equal].sum(), len(trio.synthetic), baseline=holdout_share, better="lower"
    )
    near = closeness.synthetic_nearest[_is_near(closeness.synthetic_distances)]
    natural = _is_near(closeness.real_distances)
    repeats = float((closeness.owner[closeness.real_equal] < 0).mean())
    # Real rows that equal another person's were merged before the search, and count as near copies too.
    natural_rate = repeats + (1 - repeats) * (float(natural.mean()) if len(natural) else 1.0)
    baseline = natural_rate * float(closeness.member.mean())
    searched = len(closeness.synthetic_distances)
    layer.figures["near_copies"] = share(closeness.member[near].sum(), searched, baseline=baseline, better="lower")
    if _overlaps(trio, closeness):
        layer.report(
            "inconclusive",
            "The holdout's rows are also in the training rows, so it cannot show a leak.",
            OWN_HOLDOUT,
        )
    exact_level, exact_people, control = _test(
        closeness, equal, len(trio.synthetic), repeats, len(closeness.real_equal)
    )
    near_level, near_people, _ = _test(closeness, near, searched, natural_rate, max(len(natural), 1))
    if exact_people and not control and not natural_rate:
        exact_level = worst(exact_level, "warn")  # no two real rows are even close, so chance explains no copy
    singles = closeness.owner >= 0
    unique_people = len(np.unique(closeness.owner[singles & closeness.member]))
    layer.figures["unique_rows_reproduced"] = share(exact_people, unique_people, baseline=control, better="lower")
    layer.report(
        exact_level,
        f"The twin has exact copies of {exact_people:,} unique training row(s).",
        ADVICE,
        under_budget=BUDGET_ADVICE,
    )
    if worst(exact_level, near_level) != exact_level or near_people > 1.5 * exact_people:
        layer.report(
            near_level,
            f"The twin has near copies of {near_people:,} training row(s): a larger share than of rows it never saw.",
            ADVICE,
            under_budget=BUDGET_ADVICE,
        )
    _audit_holdout_copies(
        closeness, near, baseline=natural_rate * searched * (1 - closeness.member.mean()), layer=layer
    )


def _audit_holdout_copies(closeness: Closeness, near: Ints, baseline: float, layer: Layer) -> None:
    """A twin that copies both real tables hits them alike, which no comparison of the two can show."""
    near = near[closeness.owner[near] >= 0]
    caught, control = (len(np.unique(closeness.owner[near[closeness.member[near] == side]])) for side in (True, False))
    copies = int((~closeness.member[near]).sum())
    if control >= FEWEST_CAUGHT and copies > 3 * baseline + 0.02 * (~closeness.member).sum() + FEWEST_CAUGHT:
        people = f"{caught:,} training and {control:,} held-out people"
        text = f"The twin has copies or near copies of {people}, {HOLDOUT_SEEN}."
        layer.report("fail", text, ADVICE, under_budget=BUDGET_ADVICE)


def _overlaps(trio: Trio, closeness: Closeness) -> bool:
    """Whether holdout rows recur in the training rows far more than training rows recur among themselves."""
    train, holdout = np.split(closeness.real_equal, [len(trio.train)])
    within = (np.bincount(train)[train] > 1).mean()
    return bool(closeness.member[holdout].mean() > within + 0.1 + 2 / len(holdout) ** 0.5)


def _test(
    closeness: Closeness, hits: Ints, searched: int, natural_rate: float, natural_rows: int
) -> tuple[Level, int, float]:
    """The level, the training people singled out, and the share of holdout people singled out.

    A twin that has not memorised cannot tell the two groups apart, so it hits each in proportion to its size.
    """
    singles = closeness.owner >= 0
    hits = hits[singles[hits]]
    members, others = (len(np.unique(closeness.owner[singles & (closeness.member == side)])) for side in (True, False))
    caught, control = (len(np.unique(closeness.owner[hits[closeness.member[hits] == side]])) for side in (True, False))
    if not caught:
        return "pass", 0, control / max(others, 1)
    rate = caught / members
    control_rate = control / max(others, 1)
    chance = binom.sf(caught - 1, caught + control, members / (members + others))
    if control_rate < rate / 3:
        # A small holdout is a weak control, so also ask how often real rows are copies of each other.
        natural = round(natural_rate * natural_rows)
        weight = searched * members / (members + others)
        chance = min(chance, binom.sf(caught - 1, caught + natural, weight / (weight + natural_rows)))
    if chance < FAIL_CHANCE and (
        rate > 3 * control_rate or (rate > 1.5 * control_rate and rate - control_rate > LARGE_EXCESS)
    ):
        return "fail", caught, control_rate
    return "warn" if chance < WARN_CHANCE and rate > 1.25 * control_rate else "pass", caught, control_rate
