"""Can boosted trees tell synthetic rows from real ones that the generator never saw?"""

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.auditing.estimates import LESS_NOISE, SURE, Layer, around, auc, graded, not_computed
from tabtwin.auditing.features import boosted, tree_matrix
from tabtwin.auditing.trio import Rows, Trio
from tabtwin.errors import listing
from tabtwin.threads import parallel_map

MOST_ROWS = 15_000
MOST_CELLS = 400_000
LEAST_ROWS = 30
FOLDS = 3
WARN = 0.70
FAIL = 0.90


def _detect(trio: Trio, real: Rows, other: Rows, rng: Rng) -> tuple[float, float, Floats]:
    """The cross-validated AUC, its standard error, and each column's gain."""
    matrix = np.concatenate([tree_matrix(trio, rows, trio.names) for rows in (real, other)])
    is_other = np.repeat([0.0, 1.0], [len(real), len(other)])
    # One person's rows, or equal rows, on both sides of a fold would be recognised and not detected.
    people = np.unique(np.append(2 * real.people, 2 * other.people + 1), return_inverse=True)[1]
    folds = rng.integers(FOLDS, size=len(matrix))[people]
    _, first, group = np.unique(np.nan_to_num(matrix, nan=-1e30), axis=0, return_index=True, return_inverse=True)
    if len(first) > len(matrix) / 2:
        folds = folds[first][group.ravel()]

    def judge(fold: int) -> tuple[Floats, Floats]:
        model = boosted(trio, trio.names, matrix[folds != fold], is_other[folds != fold], objective="binary")
        scores = model.predict(matrix[folds == fold], raw_score=True, num_threads=1)
        return scores - np.median(scores), model.feature_importance("gain")

    scores = np.empty(len(matrix))
    results = parallel_map(judge, range(FOLDS))
    for fold, (part, _) in enumerate(results):
        scores[folds == fold] = part
    value, error = auc(scores[len(real) :], scores[: len(real)])
    error *= 1.2 * (len(real) / trio.effective(real)) ** 0.5  # the folds share training rows, and people repeat
    return value, error, np.sum([gain for _, gain in results], axis=0)


def audit_detection(trio: Trio, layer: Layer, rng: Rng) -> None:
    holdout = trio.holdout
    train = trio.train
    count = min(len(holdout), len(trio.synthetic), MOST_ROWS, max(MOST_CELLS // len(trio.names), 2_000))
    layer.figures["giveaways"] = []
    if count < LEAST_ROWS:
        layer.figures["detection_auc"] = not_computed(f"it needs {LEAST_ROWS} holdout and synthetic rows")
        layer.report(
            "inconclusive", f"There are too few rows ({count}) to test the twin's likeness.", "Audit with more rows."
        )
        return
    if count < min(len(holdout), len(trio.synthetic)):
        trio.note(f"The detector used {count:,} random rows from each table.")
    real = holdout.at_most(count, rng)
    value, error, gain = _detect(trio, real, trio.synthetic.at_most(count, rng), rng)
    baseline, _, usual_gain = (
        _detect(trio, real, train.at_most(count, rng), rng) if len(train) >= LEAST_ROWS else (0.5, 0, 0 * gain)
    )
    layer.figures["detection_auc"] = around(value, error, baseline=baseline, better="near 0.5")
    # Trees find gain in noise too, mostly in columns with many values; the real-against-real run shows how much.
    telling = np.maximum(gain / max(gain.sum(), 1e-9) - usual_gain / max(usual_gain.sum(), 1e-9) * (2 - 2 * value), 0)
    if value - SURE * error > 0.5 and telling.sum() > 0:
        top = [at for at in np.argsort(-telling, kind="stable")[:6] if telling[at] > 0.04 * telling.sum()]
        layer.figures["giveaways"] = [
            {"column": trio.names[at], "share": float(telling[at] / telling.sum())} for at in top
        ]
    if value <= WARN and layer.figures["detection_auc"]["high"] > FAIL:
        layer.report("inconclusive", "There are too few people to test the twin's likeness.", "Audit with more people.")
    names = listing([entry["column"] for entry in layer.figures["giveaways"][:3]])
    layer.report(
        graded(value - SURE * error, WARN, FAIL),
        f"A classifier tells synthetic rows from real ones (AUC {value:.2f}){', mostly by ' + names if names else ''}.",
        "Declare any rule that links those columns. The chain method is the closest.",
        under_budget=f"Declare any rule that links those columns, and their decimals. {LESS_NOISE}",
    )
