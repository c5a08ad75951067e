"""From keys, links and the real rows to a `Structure`."""

import functools
import graphlib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.dataset.constraints import unique_sets
from tabtwin.dataset.forests import depths_of, is_rootless, roots_of
from tabtwin.dataset.matching import NONE, Parents, follow, mirror_rows
from tabtwin.dataset.naming import is_of_things
from tabtwin.dataset.ownership import names_owner
from tabtwin.dataset.reach import child_tables, reachable
from tabtwin.dataset.structure import Agreement, Edge, Node, Role
from tabtwin.dataset.things import label_columns, may_be_people
from tabtwin.errors import TabtwinError, listing
from tabtwin.schema.spec import Link, TableSchema
from tabtwin.tables.table import Table

FEWEST_OWNERS = 30  # rows of a table, for them to count as the people behind its children
FEWEST_IN_DOUBT = 5  # the same for a table that nothing shows to be people, or things
LARGEST_LOOKUP = 2_000
MOST_SHARING = 3.0  # rows to one, in a table that grows with them, as an account does with its holders
LONGEST_PATH = 5
MOST_PATHS = 200
MOST_SLIPS = 0.01  # of the rows, in paths that agree
EVIDENCE = 12.0  # in nats


@dataclass(frozen=True, kw_only=True)
class Planner:
    schemas: Mapping[str, TableSchema]
    tables: Mapping[str, Table]
    parents: Parents  # with no orphan
    orphans: Mapping[str, float]  # each link's share of them
    person: str
    nodes: dict[str, Node] = field(default_factory=dict)  # those that are planned so far
    roots: dict[str, str] = field(default_factory=dict)  # of those with an owner, the top of their family

    def planned(self) -> dict[str, Node]:
        edges = {
            name: [self._measured(Edge(table=name, link=link)) for link in own.links or []]
            for name, own in self.schemas.items()
        }
        scaling = self._scaling([edge for own in edges.values() for edge in own])
        for name in self.schemas:
            self._check_public_keys(name, scaling)
        edges, order = self._without_cycles(edges)
        for name in order:
            self.nodes[name] = Node(
                primary_key=self.schemas[name].key or [],
                edges=[],
                public=self.schemas[name].public,
                scales=name in scaling,
            )
            self.nodes[name] = self._as_lookup(name, edges[name])
            self._settle(name, [edge for edge in edges[name] if edge.role == "choice"])
        for name in order:
            self._settle_last(name, [edge for edge in edges[name] if edge.role != "choice"])
        return self.nodes

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        return {name: table.frame.height for name, table in self.tables.items()}

    @functools.cached_property
    def _children(self) -> dict[str, list[str]]:
        return child_tables({name: own.links or [] for name, own in self.schemas.items()})

    @functools.cached_property
    def _ends(self) -> dict[str, str]:
        """The table that each link, by name, points at."""
        edges = [Edge(table=name, link=link) for name, own in self.schemas.items() for link in own.links or []]
        return {edge.name: edge.link.to for edge in edges}

    def _links_from_public(self, name: str) -> list[tuple[str, Link]]:
        children = [] if self.schemas[name].public else self._children.get(name, [])
        public = [one for one in children if self.schemas[one].public]
        return [(one, link) for one in public for link in self.schemas[one].links or [] if link.to == name]

    def _check_public_keys(self, name: str, scaling: set[str]) -> None:
        """A lookup can take its keys from the public tables that point at it. A table of people must not."""
        own = self.schemas[name]
        linked = {column for link in own.links or [] for column in link.columns}
        for table, link in self._links_from_public(name):
            if name in scaling or len(link.at) > 1 or link.at != own.key or link.at[0] in linked:
                raise TabtwinError(
                    f"{table!r} is public, but its {listing(link.columns)} points at {name!r}, "
                    "which is not. Make both public, or neither."
                )

    def _as_lookup(self, name: str, edges: list[Edge]) -> Node:
        """A shared table that others point at is one if it names things, or is too small to be much else."""
        own = self.schemas[name]
        node = self.nodes[name]
        columns = [*node.primary_key, *(column for edge in edges for column in edge.link.columns)]
        is_plain = len(set(columns)) == len(columns) and all(edge.role in ("choice", "forest") for edge in edges)
        is_whole = 0 < self.sizes[name] <= LARGEST_LOOKUP and (self.tables[name].total_rows or 0) <= self.sizes[name]
        is_shared = not (node.public or node.scales) and bool(set(self._children.get(name, [])) - {name})
        if not (is_plain and is_whole and is_shared) or len(node.primary_key) != 1 or self._links_from_public(name):
            return node
        if self._may_be_people(name):
            return node
        labels = label_columns(self.tables[name], own)
        is_small = self.sizes[name] < (FEWEST_OWNERS if is_of_things(name) else FEWEST_IN_DOUBT)
        return replace(node, lookup=bool(labels) or is_small, labels=labels)

    def _measured(self, edge: Edge) -> Edge:
        rows = self.parents[edge.name]
        filled = rows[rows >= 0]
        keys = [self.schemas[edge.table].key, *unique_sets(self.tables[edge.table])]
        is_key = any(key and set(key) <= set(edge.link.columns) for key in keys)
        by_chance = len(filled) ** 2 / 2 / max(self.sizes[edge.link.to], 1)
        role: Role = "choice"
        if edge.link.to == edge.table:
            role = "peer" if is_rootless(rows).sum() > MOST_SLIPS * len(filled) else "forest"
        return replace(
            edge,
            role=role,
            orphan_share=self.orphans.get(edge.name, 0.0),
            empty_share=float(1 - len(filled) / len(rows)) if len(rows) else 0.0,
            unique=is_key or (len(np.unique(filled)) == len(filled) and by_chance > 3),
        )

    def _scaling(self, edges: list[Edge]) -> set[str]:
        private = [edge for edge in edges if not self.schemas[edge.link.to].public and edge.link.to != edge.table]
        linked = {name for edge in private for name in (edge.table, edge.link.to)}
        apart = [name for name, own in self.schemas.items() if not own.public and name not in linked]
        growing = defaultdict(list)  # with each table
        for edge in private:
            growing[edge.link.to].append(edge.table)
            # Rows that nothing points at do not count: 400 addresses in one of 249 countries are many to one.
            rows = self.parents[edge.name]
            used = len(np.unique(rows[rows >= 0]))
            is_few_to_one = used >= FEWEST_OWNERS and np.count_nonzero(rows >= 0) <= MOST_SHARING * used
            if edge.unique or is_few_to_one:
                growing[edge.table].append(edge.link.to)
        return set(reachable([self.person, *apart], growing))

    def _without_cycles(self, edges: dict[str, list[Edge]]) -> tuple[dict[str, list[Edge]], list[str]]:
        """Of siblings the smaller comes first, so that it can be the context of the larger."""
        while True:
            by_size = sorted(edges, key=self.sizes.__getitem__)
            graph = {name: [edge.link.to for edge in edges[name] if edge.role == "choice"] for name in by_size}
            try:
                order = list(graphlib.TopologicalSorter(graph).static_order())
            except graphlib.CycleError as error:
                pairs = list(itertools.pairwise(error.args[1]))
                among = [
                    edge for to, name in pairs for edge in edges[name] if edge.link.to == to and edge.role == "choice"
                ]
                cut = max(among, key=self._ease_of_cutting)
                edges[cut.table] = [replace(edge, role="late") if edge is cut else edge for edge in edges[cut.table]]
                continue
            depths: dict[str, int] = {}
            for name in order:
                depths[name] = 1 + max((depths[to] for to in graph[name]), default=0)
            return edges, sorted(by_size, key=depths.__getitem__)

    def _ease_of_cutting(self, edge: Edge) -> tuple[bool, bool, int, bool]:
        """A key must be known when its row is drawn. A link from the smaller table singles out one of its children."""
        is_apart = set(edge.link.columns).isdisjoint(self.schemas[edge.table].key or [])
        return is_apart, not self._is_named_owner(edge), -self.sizes[edge.table], edge.empty_share > 0

    def _is_named_owner(self, edge: Edge) -> bool:
        return names_owner(self.schemas[edge.table], edge.link.columns)

    def _settle(self, name: str, edges: list[Edge]) -> None:
        node = self.nodes[name]
        if node.public:
            node.edges.extend(edges)
            return
        edges = sorted(edges, key=lambda edge: -len(list(self._paths(edge.link.to))))
        named = [edge for edge in edges if self._is_named_owner(edge) and edge.empty_share < 1]
        possible = named or [edge for edge in edges if self._can_own(edge)]
        if possible and name != self.person and not node.lookup:
            owner = max(
                possible,
                key=lambda edge: (
                    self._root(edge.link.to) == self.person,
                    self.sizes[edge.link.to] >= FEWEST_OWNERS or self._may_be_people(edge.link.to),
                    edge.empty_share - edge.orphan_share < MOST_SLIPS,
                ),
            )
            node.edges.append(replace(owner, role="owner"))
            self.roots[name] = self._root(owner.link.to)
            edges.remove(owner)
        for edge in edges:
            agreement = self._agreement(edge, [path for path in self._paths(name) if path])
            is_implied = agreement and not agreement.theirs and self._has_same_gaps(edge, agreement)
            mirrors = self._mirrored(edge)
            role: Role = "implied" if is_implied else "choice"
            self._add(
                replace(edge, role=role, agreement=agreement, differs_from=self._differing(edge), mirrors=mirrors)
            )

    def _mirrored(self, edge: Edge) -> str | None:
        """The owner's link, if each row has another in which that and this one are swapped."""
        owner = self.nodes[edge.table].owner
        if owner is None or owner.link.to != edge.link.to or self.sizes[edge.table] < EVIDENCE:
            return None
        images = mirror_rows(self.parents[owner.name], self.parents[edge.name])
        is_once = len(np.unique(images)) >= (1 - MOST_SLIPS) * len(images)
        return owner.name if is_once and np.mean(images == NONE) <= MOST_SLIPS else None

    def _settle_last(self, name: str, edges: list[Edge]) -> None:
        node = self.nodes[name]
        rows = np.arange(self.sizes[name])
        for edge in sorted(
            edges, key=lambda edge: -depths_of(self.parents[edge.name]).max(initial=0) if edge.role == "forest" else 0
        ):
            paths = [path for path in self._paths(name) if path or edge.role == "late"]
            own = self.parents[edge.name]
            loops = edge.role != "late" and bool((own == rows).any())
            settled = replace(edge, agreement=self._agreement(edge, paths), loops=loops)
            for tree in [one for one in node.edges if one.role == "forest" == edge.role]:
                if np.array_equal(np.where(own < 0, rows, own), roots_of(self.parents[tree.name])):
                    settled = replace(settled, role="root", agreement=Agreement([tree.name], []))
            self._add(settled)

    def _can_own(self, edge: Edge) -> bool:
        if self._links_from_public(edge.table):  # it needs a row for each of their keys
            return False
        parent = self.nodes[edge.link.to]
        size = self.sizes[edge.link.to]
        is_people = (
            self._root(edge.link.to) == self.person or size >= FEWEST_IN_DOUBT or self._may_be_people(edge.link.to)
        )
        scales = self.nodes[edge.table].scales
        if scales and self._root(edge.link.to) != self.person and self._needs_its_size(edge.table):
            return False
        return not parent.has_fixed_rows and is_people and parent.scales == scales and edge.empty_share < 1

    def _may_be_people(self, name: str) -> bool:
        return may_be_people(name, self.tables[name].frame)

    def _needs_its_size(self, name: str) -> bool:
        """As the addresses of people do, or a few shops. If owners drew too few rows, others would find no parent."""
        pointing = self._children.get(name, [])
        return self.person in pointing or (bool(pointing) and self.sizes[name] < FEWEST_OWNERS)

    def _root(self, name: str) -> str:
        return self.roots.get(name, name)

    def _paths(self, name: str) -> Iterator[list[str]]:
        """The shortest first, from the empty one."""
        paths: list[tuple[list[str], str]] = [([], name)]
        for path, end in itertools.islice(paths, MOST_PATHS):
            yield path
            edges = [edge for edge in self.nodes[end].edges if edge.role in ("owner", "choice", "implied")]
            paths += [([*path, edge.name], edge.link.to) for edge in edges if len(path) < LONGEST_PATH]

    def _end(self, name: str, path: list[str]) -> str:
        return self._ends[path[-1]] if path else name

    def _agreement(self, edge: Edge, own_paths: list[list[str]]) -> Agreement | None:
        """Of those that hold, the one that narrows the choice most."""
        rows = np.arange(self.sizes[edge.table])
        shares = set(edge.link.columns) & set(self.nodes[edge.table].linked)
        found = []
        for own, theirs in itertools.product(own_paths, self._paths(edge.link.to)):
            end = self._end(edge.table, own)
            if end != self._end(edge.link.to, theirs) or (edge.role in ("forest", "peer") and not theirs):
                continue
            left = follow(self.parents, own, rows)
            right = follow(self.parents, [edge.name, *theirs], rows)
            both = (left >= 0) & (right >= 0)
            if (left != right)[both].sum() <= MOST_SLIPS * both.sum() and (shares or is_evident(left[both])):
                found.append(((not theirs, self.sizes[end], -len(own) - len(theirs)), Agreement(own, theirs)))
        return max(found, key=lambda pair: pair[0])[1] if found else None

    def _has_same_gaps(self, edge: Edge, agreement: Agreement) -> bool:
        implied = follow(self.parents, agreement.own, np.arange(self.sizes[edge.table]))
        return bool(np.array_equal(implied == NONE, self.parents[edge.name] == NONE))

    def _differing(self, edge: Edge) -> list[str]:
        own = self.parents[edge.name]
        others = [one.name for one in self.nodes[edge.table].edges if one.link.to == edge.link.to]
        return [name for name in others if not ((self.parents[name] == own) & (own >= 0)).any()]

    def _add(self, edge: Edge) -> None:
        shared = [name for name in edge.link.columns if name in self.nodes[edge.table].linked]
        if shared and edge.agreement is None:
            raise TabtwinError(
                f"In {edge.table!r}, two foreign keys share {listing(shared)}, and no table has that for its key. "
                "Add a table of those values, and point at it the tables that have them."
            )
        self.nodes[edge.table].edges.append(edge)


def is_evident(rows: Ints | Floats) -> bool:
    """Whether so many rows would not agree by chance."""
    shares = np.unique(rows, return_counts=True)[1] / max(len(rows), 1)
    return bool(len(rows) and shares @ shares < 0.8 and -len(rows) * np.log(shares @ shares) > EVIDENCE)
