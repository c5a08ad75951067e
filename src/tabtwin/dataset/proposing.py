"""Settling each table's key and links: those that are declared, once checked, and else those that the rows suggest."""

import functools
import graphlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.dataset.constraints import IN_DATABASE, declared_key, declared_links, has_links
from tabtwin.dataset.key_index import LEAST_FOUND_UNNAMED, Key, KeyIndex
from tabtwin.dataset.matching import NONE, ORPHAN, is_placeholder, parent_rows, repeats
from tabtwin.dataset.naming import (
    ABOVE_WORDS,
    is_named_as_id,
    is_named_as_key,
    is_of_staff,
    names_a_row,
    names_table,
    squashed,
)
from tabtwin.errors import TabtwinError, about_table, listing, unknown
from tabtwin.schema.headers import Header
from tabtwin.schema.spec import DECLARED, Link, TableSchema
from tabtwin.tables.table import Table

LONGEST_KEY = 4
OWN_KEYS = ("id", "", "unnamed0")  # every table may have one, such as the numbers of its rows
LEAST_FOUND = 0.9  # of the filled cells or their values, for a link that a name suggests
MOST_REPEATS = 0.05  # of the rows, in what was meant to be a key
MOST_ORPHANS = 0.5  # past this, even a link that is declared or plainly named is taken to be wrong
CHANCE = 12.0  # in nats
FEWEST_TEXTS = 30


@dataclass(frozen=True)
class ForeignKeyCandidate:
    """A foreign key that the rows have yet to bear out."""

    strength: int  # of the names' evidence; 0 where there are only the values
    columns: list[str]
    key: Key
    reason: str

    @property
    def link(self) -> Link:
        return Link(self.columns, self.key.table, self.key.columns, self.reason)


@dataclass(frozen=True)
class Proposer:
    tables: dict[str, Table]
    declared: Mapping[str, TableSchema]

    def settled(self) -> dict[str, TableSchema]:
        """Every table has a key and links, which may be none, and every link its `at`."""
        keys = {name: self._keys(name) for name in self.tables}
        links = self._without_circles(self._links(keys))
        pointed_at = {(link.to, *link.at) for own in links.values() for link in own}
        settled = {}
        for name in self.tables:
            declared = self.declared[name]
            likely = [
                key
                for key in keys[name]
                if declared.key
                or declared_key(self.tables[name])
                or (name, *key) in pointed_at
                or self._is_plain_key(name, key, links[name])
            ]
            key = likely[0] if likely and declared.key != [] else []
            settled[name] = replace(declared, key=key, links=links[name])
        return settled

    @functools.cached_property
    def _has_links(self) -> bool:
        return has_links(self.tables)

    def _without_circles(self, links: dict[str, list[Link]]) -> dict[str, list[Link]]:
        """A column cannot take its values from one that takes them from it."""
        sources: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        for name, own in links.items():
            for link in own:
                for column, at in zip(link.columns, link.at, strict=True):
                    sources[name, column].append((link.to, at))
        try:
            graphlib.TopologicalSorter(sources).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][1:]
            proposed = {
                (name, column)
                for name, own in links.items()
                for link in own
                for column in link.columns
                if link.reason not in (DECLARED, IN_DATABASE)
            }
            found = [pair for pair in circle if pair in proposed]
            if not found:
                names = listing(f"{name}.{column}" for name, column in circle)
                raise TabtwinError(f"The keys {names} point at each other. Remove one of those foreign keys.") from None
            name, column = max(found, key=lambda pair: names_table(pair[1], pair[0]))
            return self._without_circles(links | {name: [one for one in links[name] if column not in one.columns]})
        return links

    def _is_plain_key(self, name: str, key: list[str], links: list[Link]) -> bool:
        linked = {column for link in links for column in link.columns}
        if len(key) == 1:
            is_first = key[0] == self.tables[name].frame.columns[0]
            return (
                (is_first and (key[0] in linked or is_named_as_key(key[0])))
                or names_table(key[0], name)
                or key[0].lower() == "id"
            )
        return all(column in linked or is_named_as_key(column) for column in key[:-1])

    def _keys(self, name: str) -> list[list[str]]:
        """The declared key, or else each that could be one, the likeliest first."""
        table = self.tables[name]
        frame = table.frame
        if declared := self.declared[name].key or declared_key(table):
            with about_table(name):
                key = [table.layout.name_of(column) for column in declared]
            check_unique(name, frame, key, "key")
            return [key]
        self._refuse_repeated_key(name)
        usable = [
            one.name
            for one in frame
            if not one.has_nulls() and (one.dtype == pl.String or one.dtype.is_integer() or one.dtype.is_temporal())
        ]
        singles = [
            one
            for one in usable
            if (is_named_as_key(one) or names_table(one, name) or one == frame.columns[0]) and not repeats(frame, [one])
        ]
        singles.sort(key=lambda one: not (names_table(one, name) or one.lower() == "id"))
        prefixes = [
            frame.columns[:count] for count in range(2, LONGEST_KEY + 1) if set(frame.columns[:count]) <= set(usable)
        ]
        named = [one for one in usable if is_named_as_key(one)]
        if not singles and 1 < len(named) <= LONGEST_KEY:
            prefixes = sorted([*prefixes, named], key=len)
        composite = next((one for one in prefixes if not repeats(frame, one)), None)
        is_needed = composite and set(composite).isdisjoint(singles)
        return [*([one] for one in singles), *([composite] if composite and is_needed else [])]

    def _refuse_repeated_key(self, name: str) -> None:
        """A first column that names its table, that others have too, and that would be a key but for a few rows."""
        frame = self.tables[name].frame
        key = frame.columns[0]
        others = (other for other, table in self.tables.items() if other != name and key in table.frame.columns)
        is_likely = self.declared[name].key is None and names_table(key, name)
        is_flawed = is_likely and 0 < repeats(frame, [key]) <= MOST_REPEATS * frame.height
        if is_flawed and any(self.declared[other].links is None for other in others):
            check_unique(name, frame, [key], "likely key")

    def _links(self, keys: dict[str, list[list[str]]]) -> dict[str, list[Link]]:
        """Values alone are the weakest evidence, so they are sought only in the columns that no name links."""
        links = {name: self._stated_links(name, keys) for name in self.tables}
        index = KeyIndex(self.tables, keys)
        found = {
            name: self._best(name, self._by_names(name, keys, index), keys)
            for name in self.tables
            if self.declared[name].links is None
        }
        by_values = {} if self._has_links else self._by_values(found, keys, index)
        for name, own in found.items():
            own += self._best(name, by_values.get(name, []), keys)
            order = self.tables[name].frame.columns
            links[name] += [one.link for one in sorted(own, key=lambda one: one.key.place)]
            links[name].sort(key=lambda link: order.index(link.columns[0]))
        return links

    def _stated_links(self, name: str, keys: dict[str, list[list[str]]]) -> list[Link]:
        """Those of the schema, or else of the database."""
        if (declared := self.declared[name].links) is not None:
            links = [self._checked(name, link, keys) for link in declared]
            self._refuse_either(name, links)
            return links
        return [self._checked(name, link, keys) for link in declared_links(self.tables[name], self.tables)]

    def _best(
        self, name: str, candidates: Iterable[ForeignKeyCandidate], keys: dict[str, list[list[str]]]
    ) -> list[ForeignKeyCandidate]:
        """For each set of columns, the likeliest candidate that the rows bear out. The others are not tried."""

        def rank(one: ForeignKeyCandidate) -> tuple[int, ...]:
            is_first = one.key.columns == keys[one.key.table][0]
            return one.strength, is_first, *self.tables[one.key.table].frame.shape, -one.key.place

        best: dict[tuple[str, ...], ForeignKeyCandidate] = {}
        ranked = sorted(candidates, key=rank, reverse=True)
        for one in ranked:
            least = LEAST_FOUND if one.strength else LEAST_FOUND_UNNAMED
            if tuple(one.columns) not in best and self._is_borne_out(name, one, least):
                best[tuple(one.columns)] = one
        for one in ranked:  # a parent that leaves many orphans is taken only where there is no better
            is_free = all(set(one.columns).isdisjoint(columns) for columns in best)
            if is_free and self._is_plain(name, one) and self._is_borne_out(name, one, 1 - MOST_ORPHANS):
                best[tuple(one.columns)] = one
        return list(best.values())

    def _is_plain(self, name: str, candidate: ForeignKeyCandidate) -> bool:
        """Whether the columns are surely keys: by their names, or as many texts that would not meet by chance."""
        values = self.tables[name].frame[candidate.columns[-1]]
        if values.dtype == pl.String and values.n_unique() >= FEWEST_TEXTS:
            return True
        if candidate.strength and list(map(squashed, candidate.columns)) == list(map(squashed, candidate.key.columns)):
            return True
        return bool(candidate.strength) and is_named_as_id(values.name)

    def _may_count(self, name: str, link: Link) -> bool:
        """Small numbers are keys of any table that counts its rows. A link would not keep to the first few of them."""
        keys = self.tables[link.to].frame[link.at[-1]]
        values = self.tables[name].frame[link.columns[-1]].drop_nulls()
        if values.is_empty() or not (keys.dtype.is_numeric() and values.dtype.is_numeric()):
            return False
        reached = max(int((keys <= values.max()).sum()), 1) / max(len(keys), 1)
        return bool(-values.n_unique() * np.log(reached) > CHANCE)

    def _is_borne_out(self, name: str, candidate: ForeignKeyCandidate, least: float) -> bool:
        link = candidate.link
        if self._found(name, link) < least or (self._has_links and not self._may_add(name, link)):
            return False
        if link.to == name and ABOVE_WORDS.isdisjoint(Header(link.columns[-1]).words):
            rows = parent_rows(self.tables[name], link.columns, self.tables[name], link.at)
            if 2 * np.count_nonzero(rows == np.arange(len(rows))) > np.count_nonzero(rows >= 0):
                return False  # a copy of the row's own cell, as its fax may be of its phone
        return self._is_plain(name, candidate) or not self._may_count(name, link)

    def _may_add(self, name: str, link: Link) -> bool:
        """To the links of a database that declares some. One that it lacks is added only where that can do no harm."""
        definition = self.tables[name].layout.definition
        is_free = definition is None or (
            definition.linked.isdisjoint(link.columns) and link.columns != definition.primary_key
        )
        return is_free and not (self.declared[name].public or self.tables[name].frame.is_empty())

    def _by_names(self, name: str, keys: dict[str, list[list[str]]], index: KeyIndex) -> Iterator[ForeignKeyCandidate]:
        columns = self.tables[name].frame.columns
        spelled = {squashed(column): column for column in columns}
        for column in columns:
            for key in index.starting_with(column) if squashed(column) not in OWN_KEYS else ():
                own = [spelled.get(squashed(one), "") for one in key.columns]
                if key.table != name and all(own) and self._is_below(name, key, keys):
                    strength = 2 + (len(key.columns) == 1 and names_table(column, key.table))
                    yield ForeignKeyCandidate(strength, own, key, "it has the name and the values of that table's key")
            is_own_key = [column] in keys[name][:1]
            suggested = [(3, key) for key in index.named_by(column) if key.table != name or not is_own_key]
            if not is_own_key and not ABOVE_WORDS.isdisjoint(Header(column).words):
                suggested += [(1, key) for key in index.of_table(name)]
            if not is_own_key and is_of_staff(column) and is_named_as_key(column):
                suggested += [(1, key) for key in index.of_staff]
            for strength, key in suggested:
                if (key.table, key.columns) != (name, [column]):
                    yield ForeignKeyCandidate(strength, [column], key, "its name and its values suggest that table")

    def _is_below(self, name: str, key: Key, keys: dict[str, list[list[str]]]) -> bool:
        """Of two tables with the same key, the one that it names is the parent, or else the larger."""
        if key.columns not in keys[name] and key.columns != self.declared[name].key:
            return True
        last = key.columns[-1]
        own, other = ((names_table(last, one), *self.tables[one].frame.shape, one) for one in (name, key.table))
        return own < other

    def _by_values(
        self, found: Mapping[str, list[ForeignKeyCandidate]], keys: dict[str, list[list[str]]], index: KeyIndex
    ) -> dict[str, list[ForeignKeyCandidate]]:
        """For the columns that are neither their table's key nor the foreign key of a link that was `found`."""
        free = [
            (name, values)
            for name, own in found.items()
            for values in self.tables[name].frame
            if [values.name] not in [*keys[name][:1], *(one.columns for one in own)]
        ]
        reason = "its values are all keys of that table, which is beyond chance"
        candidates: dict[str, list[ForeignKeyCandidate]] = defaultdict(list)
        for (name, values), holding in zip(free, index.holding([values for _, values in free]), strict=True):
            others = [key for key in holding if key.table != name or key.columns in keys[name][:1]]
            candidates[name] += [ForeignKeyCandidate(0, [values.name], key, reason) for key in others]
        return candidates

    def _found(self, name: str, link: Link) -> float:
        """The share of the filled cells that lead to a row, but for placeholders; 1 in a table with no rows."""
        child = self.tables[name]
        rows = parent_rows(child, link.columns, self.tables[link.to], link.at)
        is_orphan = rows == ORPHAN
        filled = np.count_nonzero(rows != NONE)
        if is_orphan.any() and names_a_row(link.columns[-1]):
            filled -= int(is_placeholder(child.frame[link.columns[-1]].filter(is_orphan)).sum())
        return float(np.count_nonzero(rows >= 0) / filled if filled else child.frame.is_empty())

    def _checked(self, name: str, link: Link, keys: dict[str, list[list[str]]]) -> Link:
        with about_table(name):
            if link.to not in self.tables:
                raise unknown("table", link.to, self.tables)
            columns = [self.tables[name].layout.name_of(column) for column in link.columns]
        with about_table(link.to):
            at = [self.tables[link.to].layout.name_of(column) for column in link.at]
        at = at or next((key for key in keys[link.to] if len(key) == len(columns)), [])
        if len(at) != len(columns):
            raise TabtwinError(
                f"The foreign key of {name!r} on {listing(columns)} has {len(columns)} column(s), "
                f"and {link.to!r} has no key "
                "of so many. Declare its key, or give the foreign key an `at`."
            )
        check_unique(link.to, self.tables[link.to].frame, at, f"target of a foreign key from {name!r}")
        return replace(link, columns=columns, at=at)

    def _refuse_either(self, name: str, links: list[Link]) -> None:
        for link in links:
            rows = parent_rows(self.tables[name], link.columns, self.tables[link.to], link.at)
            orphans = np.count_nonzero(rows == ORPHAN)
            others = [other.to for other in links if other.columns == link.columns and other.to != link.to]
            if others and orphans > (1 - LEAST_FOUND) * len(rows):
                raise _either(name, link.columns[0], [link.to, *others])
            if orphans and self._found(name, link) < 1 - MOST_ORPHANS:
                raise TabtwinError(
                    f"In {name!r}, {orphans:,} of {len(rows):,} rows have a {listing(link.columns)} that is no "
                    f"{listing(link.at)} of {link.to!r}. Correct that foreign key in the schema."
                )


def _either(name: str, column: str, tables: list[str]) -> TabtwinError:
    return TabtwinError(
        f"In {name!r}, column {column!r} points at either of {listing(tables)}. "
        "Say which rows each link is for, as in when = 'type = \"Article\"'."
    )


def check_unique(name: str, frame: pl.DataFrame, columns: list[str], role: str) -> None:
    if count := repeats(frame, columns):
        raise TabtwinError(
            f"In {name!r}, {count:,} row(s) repeat the {listing(columns)} of another, which is the {role}. "
            "Remove them, or correct the schema."
        )
