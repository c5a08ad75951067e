"""The other entities of a table: invented keys that several people share, as a seller's is, with what they fix."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Ints
from tabtwin.schema import headers
from tabtwin.schema.evidence import FEWEST_GROUPS, Evidence
from tabtwin.schema.person_search import ALIKE, MOST_KEYS
from tabtwin.schema.profiles import MANY_VALUES, Profile
from tabtwin.schema.spec import INVENTED, ColumnSchema, Schema

LEAST_SHARED = 1.5  # people to a value


@dataclass(frozen=True)
class Entity:
    key: str
    groups: Ints  # from 0; -1 for a row that names none
    columns: list[str]  # its own, which no coarser entity fixes
    is_private: bool  # it may be a person, so its own columns are not the twin's to keep

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def is_small(self) -> bool:
        """Of a few entities, it says little that a label is theirs and not the rows'."""
        return self.count < FEWEST_GROUPS


def entities_of(frame: pl.DataFrame, schema: Schema, people: Ints | None) -> list[Entity]:
    table = [
        Profile(frame[name])
        for name, own in schema.columns.items()
        if name in frame and frame[name].count() and own.kind != "prose"
    ]
    taken = {*(schema.person.columns if schema.person else ()), *schema.design.columns}
    invented = [one for one in table if schema.columns[one.name].kind in INVENTED and one.name not in taken]
    keys = sorted((one for one in invented if _is_shared(one, people)), key=lambda one: len(one.sizes))
    entities = []
    for key in keys[:MOST_KEYS]:
        if key.name not in taken:
            evidence = Evidence(key, [one for one in table if one is not key], _is_declared(schema.columns[key.name]))
            own = [one for one in evidence.fixed if one.name not in taken]
            is_private = evidence.scores.names > 0 and _may_be_people(key, own)
            own = [one for one in own if is_private or one in invented]
            taken.update(one.name for one in [key, *own])
            groups = key.coded.codes.astype(np.int64) - 1
            entities.append(Entity(key.name, groups, [one.name for one in own], is_private))
    return entities


def _is_declared(column: ColumnSchema) -> bool:
    return column.kind == "identifier" and column.is_owners_word


def _is_shared(key: Profile, people: Ints | None) -> bool:
    """Many given names repeat by chance, and stand for nobody."""
    count = key.coded.distinct
    if key.shape and key.shape.is_shared and count > MANY_VALUES:
        return False
    codes = key.coded.codes.astype(np.int64)
    holdings = codes[codes > 0] if people is None else np.unique((people * (count + 1) + codes)[codes > 0])
    return count > 0 and len(holdings) >= LEAST_SHARED * count


def _may_be_people(key: Profile, own: list[Profile]) -> bool:
    if any(one.is_personal or one.header.names_people for one in [key, *own]):
        return True
    aliases = [one for one in own if one.is_text and len(one.sizes) > ALIKE * len(key.sizes)]
    return not (key.header.names_no_people or any(one.header.noun in headers.THING_WORDS for one in aliases))
