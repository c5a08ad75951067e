"""What a row's model draws beside its own columns: its numbers of children, and its place among its table's rows."""

from dataclasses import replace

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.columns.grid import Grid
from tabtwin.dataset.along_links import child_counts
from tabtwin.dataset.forests import depths_of, is_mutual
from tabtwin.dataset.matching import NONE
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.structure import Edge
from tabtwin.linked.related.counts import CountMeans, shared_counts, without_giants
from tabtwin.linked.related.self_links import MUTUAL, peer_states
from tabtwin.linked.related.sources import count_name, depth_name, peer_name
from tabtwin.losses import lose
from tabtwin.rules.across import label_column, number_column
from tabtwin.rules.kinds import Columns
from tabtwin.schema.people import longest_history

LONGEST = 2_000  # rows that a few owners may have, since a draw takes a step for each


def structural_columns(
    whole: Dataset, name: str, rows: Ints, labels: list[Floats], least: int, rng: Rng
) -> tuple[Columns, Values]:
    """Of the `rows` that are learned from, as they stand among all: setting people aside would cut a tree into many.

    `labels` are their own columns of that kind.
    """
    numbers: Values = {}
    states: Values = {}
    for edge in _counted(whole, name):
        numbers[count_name(edge.name)] = shared_counts(_pulled_in(whole, edge, least)[rows], least, labels, rng)
        if edge.role == "forest":
            numbers[depth_name(edge.name)] = depths_of(whole.parents[edge.name])[rows].astype(float)
        if edge.role == "peer":
            states[peer_name(edge.name)] = peer_states(whole.parents[edge.name])[rows]
    columns = {name: replace(number_column(name, Grid(0)), kind="integer") for name in numbers}
    return columns | {name: label_column(name, MUTUAL + 1) for name in states}, numbers | states


def count_means(whole: Dataset, name: str, least: int, rng: Rng) -> dict[str, CountMeans]:
    """For each of those columns that a sample must bring to its total. They are of all rows, as a table's size is."""
    means = {}
    for edge in _counted(whole, name) if whole.size(name) else []:
        counts = _pulled_in(whole, edge, least)
        has_any = CountMeans.of(shared_counts(counts, least, [], rng)).has_any
        means[count_name(edge.name)] = CountMeans(
            children=float(counts.mean()), has_any=min(has_any, float(counts.mean()))
        )
        if left_out := int((_counts(whole, edge) - counts).sum()):
            text = f"A few of its rows have far more {edge.table!r} than any others, so {left_out:,} were left out."
            lose("rows", text, columns=edge.link.at)
        if edge.role == "peer":
            means[peer_name(edge.name)] = CountMeans.of(peer_states(whole.parents[edge.name]))
    return means


def _counted(real: Dataset, name: str) -> list[Edge]:
    """No link to a lookup is, since its rows are chosen as themselves."""
    edges = [] if real.structure.nodes[name].lookup else real.structure.into(name)
    return [edge for edge in edges if edge.role not in ("implied", "root")]


def _counts(real: Dataset, edge: Edge) -> Ints:
    parents = real.parents[edge.name]
    if edge.table == edge.link.to:
        parents = np.where((parents == np.arange(len(parents))) | is_mutual(parents), NONE, parents)
    return child_counts(parents, real.size(edge.link.to))


def _pulled_in(real: Dataset, edge: Edge, least: int) -> Ints:
    """The counts of any link but the owner's are only shares, which cost no time and no row."""
    counts = _counts(real, edge)
    if edge.role != "owner" or not counts.any():
        return counts
    parents = real.parents[edge.name]
    return without_giants(counts, least, max(longest_history(parents[parents >= 0], least), LONGEST))
