"""Splitting related tables by people. Rows that are linked, as a joint account links its holders, stay together."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tabtwin.arrays import Bools, Ints, Rng
from tabtwin.schema.related.resolving import Related

LARGEST_FAMILY = 0.1  # of the people; where links join more, only the owners' links count


def families(related: Related) -> dict[str, Ints]:
    """A number for each row of each table that can be split."""
    structure = related.structure
    scaling = [name for name, node in structure.nodes.items() if node.scales]
    found = _components(related, scaling, owners_only=False)
    if np.bincount(found[structure.person]).max() <= max(LARGEST_FAMILY * related.size(structure.person), 1):
        return found
    own = [name for name in scaling if structure.root_of(name) == structure.person]
    return _components(related, own, owners_only=True)


def _components(related: Related, names: list[str], *, owners_only: bool) -> dict[str, Ints]:
    sizes = [related.size(name) for name in names]
    starts = dict(zip(names, np.cumsum(sizes) - sizes, strict=True))
    pairs = [np.zeros((2, 0), np.int64)]
    for edge in related.structure.edges.values():
        if edge.table in starts and edge.link.to in starts and (edge.role == "owner" or not owners_only):
            parents = related.parents[edge.name]
            rows = np.flatnonzero(parents >= 0)
            pairs.append(np.array([starts[edge.table] + rows, starts[edge.link.to] + parents[rows]]))
    first, second = np.hstack(pairs)
    labels = connected_components(
        coo_array((np.ones(len(first), bool), (first, second)), (sum(sizes),) * 2), directed=False
    )[1]
    return {name: labels[starts[name] : starts[name] + size] for name, size in zip(names, sizes, strict=True)}


def split_by_people(related: Related, share: float, rng: Rng) -> tuple[Related, Related]:
    """About this share of the people, and the others. Tables that all people share are in both."""
    numbers = families(related)
    count = max(own.max(initial=0) for own in numbers.values()) + 1
    is_chosen: Bools = rng.random(count) < share
    of_people = rng.permutation(np.unique(numbers[related.structure.person]))
    is_chosen[of_people] = np.arange(len(of_people)) < max(round(share * len(of_people)), 1)
    return (
        related.only({name: is_chosen[own] for name, own in numbers.items()}),
        related.only({name: ~is_chosen[own] for name, own in numbers.items()}),
    )
