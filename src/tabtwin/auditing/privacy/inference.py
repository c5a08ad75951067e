"""Attribute inference with a control group, and ADS-GAN's identifiability."""

import numpy as np

from tabtwin.arrays import Floats, Rng, same
from tabtwin.auditing.estimates import SURE, Layer, around, graded, not_computed, share
from tabtwin.auditing.features import Space, binned, is_label, nearest
from tabtwin.auditing.privacy.membership import ADVICE, BUDGET_ADVICE, LEAST_ROWS
from tabtwin.auditing.trio import Rows, Trio

MOST_ATTACKED = 2_000
MOST_POINTS = 30_000
SECRETS = 6
CLOSE_RANKS = 0.05  # a number counts as guessed within this much of its rank
WARN = 0.03
FAIL = 0.15
LEAST_ENTROPY = 0.1  # a nearly constant column would otherwise outweigh all others


def _entropy(trio: Trio, name: str) -> float:
    shares = np.unique(trio.train.values[name], return_counts=True)[1] / len(trio.train)
    return float(-shares @ np.log(shares))


def audit_attributes(trio: Trio, space: Space, layer: Layer, target: str | None, rng: Rng) -> None:
    """Guess one column from the others by the nearest synthetic row. Only what works better on members is a leak."""
    purpose = "Attribute inference"
    groups = [trio.sampled(rows.one_each(), MOST_ATTACKED, purpose, rng) for rows in (trio.train, trio.outsiders)]
    layer.figures["secrets"] = []
    if len(trio.names) < 2 or min(map(len, groups)) < LEAST_ROWS:
        layer.figures["attribute_inference"] = not_computed(
            f"it needs two columns and {LEAST_ROWS} people in each real table"
        )
        return
    twin = trio.synthetic.at_most(MOST_POINTS, rng)
    points = space.points(twin)
    asked = [space.points(rows) for rows in groups]

    def guessed(name: str, rows: Rows, own: Floats) -> Floats:
        span = space.spans[name]
        found = nearest(np.delete(own, span, axis=1), np.delete(points, span, axis=1))[1][:, 0]
        if is_label(trio, name):
            return same(rows.values[name], twin.values[name][found]).astype(float)
        return np.asarray((np.abs(own[:, span] - points[found, span]) <= CLOSE_RANKS).all(axis=1), float)

    def variety(name: str) -> tuple[bool, float]:
        return name == target, float(
            1 - np.square(np.bincount(binned(trio, name, trio.train, 10)[0]) / len(trio.train)).sum()
        )

    entries = []
    for name in sorted(trio.names, key=variety, reverse=True)[:SECRETS]:
        inside, outside = (guessed(name, rows, own) for rows, own in zip(groups, asked, strict=True))
        error = float(
            np.sqrt((inside.var() + 1 / len(inside)) / len(inside) + (outside.var() + 1 / len(outside)) / len(outside))
        )
        entries.append({"column": name, "members": inside.mean(), "others": outside.mean(), "error": error})
    top = max(entries, key=lambda entry: entry["members"] - entry["others"] - SURE * entry["error"])
    excess = top["members"] - top["others"]
    layer.figures["secrets"] = entries
    layer.figures["attribute_inference"] = around(
        excess, 1.35 * top["error"], (-1, 1), baseline=0.0, column=top["column"], better="near 0"
    )
    layer.report(
        graded(excess - SURE * top["error"], WARN, FAIL),
        f"The twin reveals {top['column']} for {top['members']:.0%} of the people it was made from, "
        f"against {top['others']:.0%} of others.",
        ADVICE,
        under_budget=BUDGET_ADVICE,
    )


def audit_identifiability(trio: Trio, space: Space, layer: Layer, rng: Rng) -> None:
    """The share of real rows whose nearest synthetic row is nearer than their nearest other real row."""
    weights = np.ones(space.width, np.float32)
    for name, span in space.spans.items():
        weights[span] = 1 / max(_entropy(trio, name), LEAST_ENTROPY)
    train = trio.train.one_each()

    def identified(other: Rows) -> tuple[int, int]:
        count = min(len(train), len(other), MOST_POINTS)
        real, theirs = (space.points(rows.at_most(count, rng)) * weights for rows in (train, other))
        asked = real[rng.permutation(count)[:MOST_ATTACKED]]
        return int((nearest(asked, theirs)[0][:, 0] < nearest(asked, real, 2)[0][:, -1]).sum()), len(asked)

    if min(len(train), trio.outsiders.count, len(trio.synthetic)) < LEAST_ROWS:
        layer.figures["identifiability"] = not_computed(f"it needs {LEAST_ROWS} people in each table")
        return
    usual, asked = identified(trio.outsiders.one_each())
    layer.figures["identifiability"] = share(*identified(trio.synthetic), baseline=usual / asked, better="lower")
