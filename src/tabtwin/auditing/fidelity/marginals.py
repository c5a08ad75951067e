"""Each column on its own, and which cells are missing together."""

import numpy as np

from tabtwin.arrays import Floats, Ints, positions, row_groups, same
from tabtwin.auditing.estimates import Figures, Layer, Level, around, graded, not_computed, worst
from tabtwin.auditing.features import binned, common_levels, is_label
from tabtwin.auditing.trio import Rows, Trio
from tabtwin.errors import listing
from tabtwin.schema.spec import INVENTED

WARN = 0.05
FAIL = 0.15  # distance beyond what sampling explains
NOISE_MARGIN = 4  # standard deviations
KS_MEAN = 0.87
KS_DEVIATION = 0.26  # of the Kolmogorov distribution
LABEL_BINS = 25
PATTERNS = 30


def ks_distance(first: Floats, second: Floats) -> float:
    """The Kolmogorov-Smirnov distance, with missing values above all others."""
    first = np.sort(first)
    second = np.sort(second)
    points = np.concatenate([first, second])
    below = np.searchsorted(first, points, "right") / len(first) - np.searchsorted(second, points, "right") / len(
        second
    )
    return float(np.abs(below).max())


def total_variation(real: Ints, other: Ints, size: int, spread: float) -> tuple[float, float, float]:
    """The distance between two columns of codes, and the mean and deviation that sampling alone gives it."""
    ours = np.bincount(real, minlength=size) / len(real)
    theirs = np.bincount(other, minlength=size) / len(other)
    deviations = np.sqrt(ours * (1 - ours)) * spread
    return (
        float(np.abs(ours - theirs).sum() / 2),
        float(deviations.sum() * 0.4),
        float(np.linalg.norm(deviations) * 0.43),
    )


def _distance(trio: Trio, name: str, rows: Rows) -> tuple[float, float, float]:
    spread = trio.spread(rows)
    if not is_label(trio, name):
        return ks_distance(trio.train.values[name], rows.values[name]), KS_MEAN * spread, KS_DEVIATION * spread
    (real, size), (other, _) = (binned(trio, name, part, LABEL_BINS) for part in (trio.train, rows))
    return total_variation(real, other, size, spread)


def _collapse(trio: Trio, name: str) -> str | None:
    values = trio.synthetic.values[name]
    if not same(values, values[0]).all():
        return None
    others = 1 - same(trio.train.values[name], values[0]).mean()
    if others < 0.02 or others * trio.effective(trio.synthetic) < 12:
        return None
    return "empty" if np.isnan(values[0]) else "constant"


def audit_marginals(trio: Trio, layer: Layer) -> None:
    entries: list[Figures] = []
    shifted = []
    for name in trio.names:
        distance, usual, deviation = _distance(trio, name, trio.synthetic)
        baseline, baseline_usual, baseline_deviation = _distance(trio, name, trio.holdout)
        if baseline - baseline_usual - NOISE_MARGIN * baseline_deviation > WARN:
            shifted.append(name)
        collapse = _collapse(trio, name)
        level: Level = "fail" if collapse else graded(distance - usual - NOISE_MARGIN * deviation, WARN, FAIL)
        missing = {role: float(np.isnan(rows.values[name]).mean()) for role, rows in _pair(trio)}
        entries.append(
            {
                "column": name,
                "kind": trio.columns[name].kind,
                "measure": "total variation" if is_label(trio, name) else "Kolmogorov-Smirnov",
                "distance": around(distance, 1.5 * deviation, baseline=baseline, fresh=usual),
                "missing": missing,
                "collapsed": collapse,
                "level": level,
            }
        )
    entries.sort(key=lambda one: (one["level"] != "fail", one["distance"]["fresh"] - one["distance"]["value"]))
    layer.figures["columns"] = entries
    layer.figures["marginal_fidelity"] = _mean_fidelity([entry["distance"] for entry in entries])
    if shifted:
        trio.note(f"The holdout differs from the training rows in {listing(shifted, 4)}. Choose it at random.")
    if flagged := [entry for entry in entries if entry["level"] != "pass"]:
        names = [
            f"{one['column']} ({one['collapsed'] or format(one['distance']['value'], '.0%') + ' off'})"
            for one in flagged
        ]
        layer.report(
            worst(*(entry["level"] for entry in flagged)),
            f"Columns whose distribution differs from the real one: {listing(names, 4)}.",
            "Check those columns' kinds with `tabtwin schema`, or use the chain method.",
            under_budget="Check those columns' bounds, labels and decimals in the schema, or raise ε.",
        )
    if lost := [name for name, kind in trio.absent.items() if kind not in INVENTED]:
        layer.report(
            "warn", f"The twin lacks the column(s) {listing(lost, 4)}.", "If that is meant, drop them in the schema."
        )


def _pair(trio: Trio) -> list[tuple[str, Rows]]:
    return [("real", trio.train), ("synthetic", trio.synthetic)]


def _mean_fidelity(distances: list[Figures]) -> Figures:
    values, baselines = (np.array([one[key] for one in distances]) for key in ("value", "baseline"))
    error = np.linalg.norm([(one["high"] - one["low"]) / 4 for one in distances]) / len(distances)
    return around(1 - values.mean(), float(error), baseline=float(1 - baselines.mean()), better="higher")


def audit_missing_patterns(trio: Trio, layer: Layer) -> None:
    parts = [trio.train, trio.synthetic, trio.holdout]
    gaps = [np.concatenate([np.isnan(part.values[name]) for part in parts]) for name in trio.columns]
    if not (gaps := [gap for gap in gaps if gap.any()]):
        layer.figures["missing_patterns"] = not_computed("no cell is missing in any of the tables")
        return
    patterns = row_groups(np.packbits(np.column_stack(gaps), axis=1).astype(np.float32)).astype(float)
    codes = positions(patterns, common_levels(patterns[: len(trio.train)], PATTERNS)) + 1
    real, synthetic, holdout = np.split(codes, np.cumsum([len(trio.train), len(trio.synthetic)]))
    distance, usual, deviation = total_variation(real, synthetic, PATTERNS + 1, trio.spread(trio.synthetic))
    baseline = total_variation(real, holdout, PATTERNS + 1, 0)[0]
    layer.figures["missing_patterns"] = around(distance, deviation, baseline=baseline, better="lower")
    layer.report(
        graded(distance - usual - NOISE_MARGIN * deviation, 2 * WARN, 2 * FAIL),
        f"Cells are missing in other combinations than in the real rows ({distance:.0%} of rows differ).",
        "Use the chain method, or declare the skip rules in the schema.",
        under_budget="Declare the skip rules in the schema, and nullable = false where no cell is empty.",
    )
