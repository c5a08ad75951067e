"""Pairs of columns: which relations the twin lost or invented."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.association import association_matrix, rmsr
from tabtwin.auditing.estimates import (
    LESS_NOISE,
    SURE,
    Figures,
    Layer,
    Level,
    around,
    from_replicates,
    graded,
    not_computed,
    worst,
)
from tabtwin.auditing.features import binned, is_label
from tabtwin.auditing.trio import Rows, Trio
from tabtwin.errors import listing

MOST_COLUMNS = 200
MOST_ROWS = 30_000
MATRIX_CELLS = 3e7  # pairs x rows for one association matrix
STRONGEST = 10
LISTED = 15
WARN = 0.08
FAIL = 0.2  # share of rows whose place in a pair's table is wrong, beyond noise
NOISE_MARGIN = 4
ADVICE = "Check whether your work needs these pairs. Of the methods, chain keeps relations best."


@dataclass(frozen=True)
class Tables:
    """Every pair's table of shares at once, as blocks of one matrix."""

    joint: Floats
    starts: list[int]

    @classmethod
    def of(cls, trio: Trio, names: list[str], rows: Rows, bins: int) -> "Tables":
        coded = [binned(trio, name, rows, bins) for name in names]
        starts = np.cumsum([0, *(size for _, size in coded)])
        hot = np.zeros((len(rows), starts[-1]), np.float32)
        for start, (codes, _) in zip(starts, coded, strict=False):
            hot[np.arange(len(rows)), start + codes] = 1
        return cls((hot.T @ hot).astype(float) / max(len(rows), 1), starts[:-1].tolist())

    @property
    def dependence(self) -> Floats:
        """What each cell has beyond what independent columns would give it."""
        return np.asarray(self.joint - np.outer(np.diag(self.joint), np.diag(self.joint)))

    @property
    def cell_noise(self) -> Floats:
        """Each cell's standard error, times the root of the rows."""
        return np.asarray(np.sqrt(np.maximum(self.joint, self.joint - self.dependence)))

    def by_pair(self, cells: Floats) -> Floats:
        sums = np.add.reduceat(np.add.reduceat(cells, self.starts, axis=0), self.starts, axis=1)
        return np.asarray(sums[np.triu_indices(len(sums), 1)] / 2)


def audit_pairs(trio: Trio, layer: Layer, rng: Rng) -> dict[tuple[str, str], float]:
    """Returns each pair's strength in the real rows."""
    names = trio.names[:MOST_COLUMNS]
    if len(names) < 2:
        for key in ("pair_distance", "dependence_kept", "association_rmsr", "correlation_fidelity"):
            layer.figures[key] = not_computed("there is no pair of columns")
        layer.figures |= {"pairs": [], "association": None}
        return {}
    if len(trio.names) > MOST_COLUMNS:
        trio.note(f"Pairs were compared among the first {MOST_COLUMNS} columns; the detector saw all.")
    most = MOST_ROWS if len(names) <= 60 else MOST_ROWS // 3
    parts = [
        trio.sampled(rows, most, "The comparison of pairs", rng) for rows in (trio.train, trio.synthetic, trio.holdout)
    ]
    sizes = np.array([trio.effective(part) for part in parts])
    bins = 10 if sizes[:2].min() >= 5_000 else 6 if sizes[:2].min() >= 1_000 else 4
    real, twin, fresh = (Tables.of(trio, names, part, bins) for part in parts)
    spread = float(np.sqrt(1 / sizes[0] + 1 / sizes[1]))
    one, other = (Tables.of(trio, names, half, bins) for half in parts[0].halves(rng))
    both_ways = [_judged_by(one, other, twin, sizes[0] / 2), _judged_by(other, one, twin, sizes[0] / 2)]
    strength, kept = np.mean(both_ways, axis=0)
    error = 0.5 * spread
    lost = strength - kept
    changed = real.by_pair(np.abs(twin.dependence - real.dependence)) - 0.8 * spread * real.by_pair(real.cell_noise)
    excess = np.maximum(lost - NOISE_MARGIN * error, changed - NOISE_MARGIN * 0.3 * spread)
    # A loss that is beyond doubt and looks large is worth a warning, even where the rows cannot prove it large.
    excess = np.where(lost > NOISE_MARGIN * error, np.maximum(excess, np.minimum(lost, (WARN + FAIL) / 2)), excess)
    pairs = [(names[a], names[b]) for a, b in zip(*np.triu_indices(len(names), 1), strict=True)]
    matrices = _association(trio, names, parts, layer, rng)
    ranking = np.where(excess > WARN, 1 + excess, np.maximum(lost, changed))
    entries = [
        {
            "columns": list(pairs[at]),
            "difference": float(max(lost[at], changed[at], 0)),
            "measure": _measure(trio, *pairs[at]),
            **{
                role: float(matrix[names.index(pairs[at][0]), names.index(pairs[at][1])])
                for role, matrix in matrices.items()
            },
            "level": graded(excess[at], WARN, FAIL),
        }
        for at in np.argsort(-ranking, kind="stable")[:LISTED]
    ]
    distances = [float(real.by_pair(np.abs(tables.joint - real.joint)).mean()) for tables in (twin, fresh)]
    layer.figures["pairs"] = entries
    layer.figures["pair_distance"] = around(
        distances[0], 0.3 * spread / len(names) ** 0.5, baseline=distances[1], better="lower"
    )
    # Picking the strongest pairs would flatter them, so the holdout says how strong they are.
    held, shown = _judged_by(real, fresh, twin, sizes[0])
    top = np.argsort(-strength, kind="stable")[:STRONGEST]
    top = top[strength[top] > 0.4 * strength.max()]
    _judge(layer, entries, _overall(layer, held[top], shown[top], 0.5 * float(np.sqrt(1 / sizes[1] + 1 / sizes[2]))))
    return dict(zip(pairs, strength.tolist(), strict=True))


def _judged_by(guide: Tables, real: Tables, twin: Tables, guide_rows: float) -> list[Floats]:
    """The guide's rows say where each relation lies; the others say, without bias, how much of it they have."""
    shape = np.sign(guide.dependence) * (np.abs(guide.dependence) > guide.cell_noise / np.sqrt(guide_rows))
    return [guide.by_pair(shape * tables.dependence) for tables in (real, twin)]


def _overall(layer: Layer, strength: Floats, kept: Floats, error: float) -> Level:
    """How much of the strongest relations, taken together, the twin has."""
    total = strength.sum()
    error = error * len(strength) ** 0.6
    if total <= SURE * error:
        layer.figures["dependence_kept"] = not_computed("the real columns show no clear dependence")
        return "pass"
    share = float(kept.sum() / total)
    layer.figures["dependence_kept"] = around(share, error / total, (-np.inf, np.inf), baseline=1.0, better="near 1")
    return graded(1 - share, 0.25, 0.5) if total - kept.sum() > SURE * error else "pass"


def _judge(layer: Layer, entries: list[Figures], overall: Level) -> None:
    flagged = [entry for entry in entries if entry["level"] != "pass"]
    if overall != "pass" and not flagged:
        flagged = [entry for entry in entries[:3] if entry["difference"] > entries[0]["difference"] / 2]
    if flagged:
        names = [" ~ ".join(entry["columns"]) for entry in flagged]
        level = worst(overall, *(entry["level"] for entry in flagged))
        more = " and more" if len(names) > 3 else ""
        text = f"Relations that are broken in the twin: {listing(names[:3])}{more}."
        layer.report(level, text, ADVICE, under_budget=f"Declare any rule that links them. {LESS_NOISE}")


def _measure(trio: Trio, first: str, second: str) -> str:
    return ["Spearman", "CMCD", "Cramér's V"][is_label(trio, first) + is_label(trio, second)]


def _association(trio: Trio, names: list[str], parts: list[Rows], layer: Layer, rng: Rng) -> dict[str, Floats]:
    """The mixed-type matrices, at matched sizes, since Cramér's V and CMCD drift with the number of rows."""
    count = min(*map(len, parts), max(int(MATRIX_CELLS / len(names) ** 2), 1_000), 10_000)
    if count < max(map(len, parts)):
        trio.note(f"The association matrices compare {count:,} random rows from each table.")
    discrete = [is_label(trio, name) for name in names]

    def matrix(rows: Rows) -> Floats:
        return association_matrix([trio.columns[name].quantities(rows.values[name]) for name in names], discrete)

    real, twin, fresh = (matrix(part.at_most(count, rng)) for part in parts)
    # The holdout's residuals show what sampling does; with their signs flipped at random, they give an interval.
    signs = np.triu(rng.choice([-1.0, 1.0], (40, *real.shape)), 1)
    variants = [twin, *(twin + (sign + sign.T) * (fresh - real) for sign in signs)]
    residuals = np.array([rmsr(real, variant) for variant in variants])
    residuals[1:] += residuals[0] - residuals[1:].mean()
    residuals = np.maximum(residuals, 0)
    baseline = rmsr(real, fresh)
    scale = np.sqrt(len(names) * (len(names) - 1)) / np.linalg.norm(real)
    layer.figures["association_rmsr"] = from_replicates(residuals, baseline=baseline, better="lower")
    layer.figures["correlation_fidelity"] = from_replicates(
        1 - scale * residuals, baseline=float(1 - scale * baseline), better="higher"
    )
    layer.figures["association"] = {
        "columns": names,
        "real": real.round(3).tolist(),
        "synthetic": twin.round(3).tolist(),
    }
    return {"real": real, "synthetic": twin}
