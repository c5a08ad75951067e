"""One link: whether it leads somewhere, how many rows a parent has, and what a child has in common with its parent."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Ints
from tabtwin.association import unit_ranks
from tabtwin.auditing.fidelity.marginals import KS_DEVIATION, KS_MEAN, Distance, ks_distance
from tabtwin.auditing.related.flattening import Encoded, Three, as_numbers
from tabtwin.dataset.along_links import (
    at_rows,
    child_counts,
)
from tabtwin.dataset.matching import NONE, ORPHAN
from tabtwin.dataset.structure import Edge

MOST_COLUMNS = 25
MOST_ROWS = 30_000
STRONGEST = 8
CLEAR = 4.0  # standard errors
FEWEST_PARENTS = 20


@dataclass(frozen=True, kw_only=True)
class Dependence:
    """The mean size of the strongest real correlations between a parent's columns and its child's."""

    pair: str  # the one that loses most
    real: float
    twin: float
    error: float


@dataclass(frozen=True, kw_only=True)
class LinkComparison:
    edge: Edge
    orphans: int
    real_orphans: int  # in the holdout
    empty: tuple[float, float]  # the shares of real and of synthetic rows
    counts: Distance | None
    dependence: Dependence | None


def compare_link(three: Three, edge: Edge, tables: dict[str, Encoded]) -> LinkComparison:
    twin, holdout = (one.parents[edge.name] for one in three[1:])
    return LinkComparison(
        edge=edge,
        orphans=int((twin == ORPHAN).sum()),
        real_orphans=int((holdout == ORPHAN).sum()),
        empty=(edge.empty_share, float((twin == NONE).sum() / max(len(twin), 1))),
        counts=_counts(three, edge),
        dependence=_dependence(three, edge, tables) if edge.link.to != edge.table else None,
    )


def _counts(three: Three, edge: Edge) -> Distance | None:
    """A parent that all people share has more rows with more people, so there only the shares count."""
    sizes = [one.size(edge.link.to) for one in three[:2]]
    real, twin = (child_counts(one.parents[edge.name], one.size(edge.link.to)) for one in three[:2])
    if min(sizes) < FEWEST_PARENTS or not real.any():
        return None
    if not _grows_with(three, edge) and twin.any():
        rng = np.random.default_rng(0)
        total = min(real.sum(), twin.sum())
        real, twin = (rng.multivariate_hypergeometric(own, total) for own in (real, twin))
    scale = (1 / sizes[0] + 1 / sizes[1]) ** 0.5
    return Distance(ks_distance(real + 0.0, twin + 0.0), KS_MEAN * scale, KS_DEVIATION * scale)


def _grows_with(three: Three, edge: Edge) -> bool:
    nodes = three[0].structure.nodes
    return nodes[edge.link.to].scales == nodes[edge.table].scales


def _dependence(three: Three, edge: Edge, tables: dict[str, Encoded]) -> Dependence | None:
    matrices = []
    errors = []
    for side, related in enumerate(three[:2]):
        parents = related.parents[edge.name]
        rows = np.flatnonzero(parents >= 0)
        rows = rows[:: len(rows) // MOST_ROWS + 1]
        own = as_numbers(tables[edge.table], side, edge.table, MOST_COLUMNS)
        theirs = as_numbers(tables[edge.link.to], side, edge.link.to, MOST_COLUMNS)
        if not (own and theirs) or len(np.unique(parents[rows])) < FEWEST_PARENTS:
            return None
        child = unit_ranks([values[rows] for values in own.values()])
        parent = unit_ranks([at_rows(values, parents[rows]) for values in theirs.values()])
        matrices.append(child @ parent.T)
        errors.append(_error(parents[rows]))
    real, twin = (matrix.ravel() for matrix in matrices)
    strongest = np.argsort(-np.abs(real), kind="stable")[:STRONGEST]
    strongest = strongest[np.abs(real[strongest]) > CLEAR * errors[0]]
    if not len(strongest):
        return None
    kept = twin[strongest] * np.sign(real[strongest])
    worst = np.unravel_index(strongest[np.argmax(np.abs(real[strongest]) - kept)], matrices[0].shape)
    return Dependence(
        pair=f"{list(own)[worst[0]]} ~ {list(theirs)[worst[1]]}",
        real=float(np.abs(real[strongest]).mean()),
        twin=float(kept.mean()),
        error=float(np.linalg.norm(errors)),
    )


def _error(parents: Ints) -> float:
    """At worst, a parent's rows count as one."""
    sizes = np.bincount(parents)
    return float(np.linalg.norm(sizes) / sizes.sum())
