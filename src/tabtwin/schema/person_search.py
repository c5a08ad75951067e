"""Deciding from the evidence which columns name someone, and whom a table is about."""

from dataclasses import dataclass, field, replace

import polars as pl

from tabtwin.schema.evidence import Evidence
from tabtwin.schema.groupings import Grouping
from tabtwin.schema.keyless import keyless_people
from tabtwin.schema.profiles import FEW_VALUES, Profile
from tabtwin.schema.spec import RECORDS, Person, Schema
from tabtwin.tables.table import Layout

MOST_KEYS = 200  # columns of a wide table that are compared with every other
SURE = 3.0  # a score; below it the person is taken, and asked about
ALIKE = 0.6  # a column with this share of a key's values, which that key fixes, is the key's own
LOGIN = r"^\p{L}[\w.-]{3,}$"
MOST_LOGINS = 200_000
EACH_ROW = "no key and no set of columns repeats as people do"


@dataclass(frozen=True)
class Findings:
    person: Person
    keys: dict[str, str] = field(default_factory=dict)  # columns whose values name someone, with the reason
    is_personal: bool = False  # whether the groups were found to have what only people have


def find_person(frame: pl.DataFrame, declared: Schema, layout: Layout | None = None) -> Findings:
    """The declared person, or else the likeliest one; and the columns that must be invented to protect people."""
    weighed = weigh(frame, declared, layout)
    table = [one.column for one in weighed]
    keys = _keys(weighed)
    if declared.person is not None:
        person = declared.person
        if not person.columns:  # that answers the question
            doubted = [one.column.name for one in weighed if one.has_groups and one.scores.names <= SURE]
            keys = {name: reason for name, reason in keys.items() if name not in doubted}
        if len(person.columns) == 1:  # a drawn key would merge people
            keys.setdefault(person.columns[0], "it names the declared person")
        columns = [column for column in table if column.name in person.columns]
        chosen = Grouping.by(columns, table) if columns else None
    elif chosen := _chosen(weighed):
        names = [column.name for column in chosen.columns]
        person = Person(names, chosen.reason, declared=False, unsettled=[] if chosen.is_sure else names)
    else:
        person = Person(reason=EACH_ROW, declared=False)
    if chosen is None:
        return Findings(person, keys)
    person = replace(person, traits=[trait.name for trait in chosen.traits])
    return Findings(person, keys, declared.person is None and _is_personal(chosen))


def find_keys(frame: pl.DataFrame, declared: Schema, layout: Layout | None = None) -> Findings:
    """For a table whose foreign keys say whose each row is. Its own columns may still name people."""
    return Findings(Person(), _keys(weigh(frame, declared, layout)))


def weigh(frame: pl.DataFrame, declared: Schema, layout: Layout | None) -> list[Evidence]:
    """The evidence about each column that has a value."""
    layouts = {column.name: column for column in layout.columns} if layout else {}
    # Many people share a survey's cluster, stratum and weight.
    columns = [values for values in frame if values.count() and values.name not in declared.design.columns]
    table = [Profile(values, layouts.get(values.name)) for values in columns]
    stated = [name for name, one in declared.columns.items() if one.kind == "identifier" and one.is_owners_word]
    alone = {column: Evidence(column, is_declared=column.name in stated) for column in table}
    compared = [column for column in table if len(column.sizes) > 2 or (column.is_text and len(column.sizes))]
    compared.sort(key=lambda column: -alone[column].scores.names)
    weighed = dict(alone)
    explained: set[Profile] = set()  # an income agrees with a sex only because its holder's key does
    for column in compared[:MOST_KEYS]:
        if column not in explained:
            weighed[column] = key = replace(alone[column], others=[other for other in table if other is not column])
            if key.scores.names > 0 and key.can_be_invented:
                explained.update(other for other in key.fixed if len(other.sizes) > ALIKE * len(column.sizes))
    return list(weighed.values())


def find_logins(frame: pl.DataFrame) -> frozenset[str]:
    """The single words that each name one row or one person."""
    words: set[str] = set()
    for values in frame.select(pl.col(pl.String)):
        column = Profile(values.filter(values.str.contains(LOGIN)))
        if 2 * len(column.values) > values.count() and Evidence(column).scores.names > 0:
            is_shared = column.shape and column.shape.is_shared and not column.is_unique
            words.update(() if is_shared else column.values.unique().head(MOST_LOGINS))
    return frozenset(words)


def _keys(weighed: list[Evidence]) -> dict[str, str]:
    return {one.column.name: one.reason("names") for one in weighed if one.scores.names > 0 and one.can_be_invented}


def _chosen(weighed: list[Evidence]) -> Grouping | None:
    table = [one.column for one in weighed]
    keys = [one for one in weighed if one.has_groups and one.scores.names > 0]
    likely = [key for key in keys if key.scores.person > 0]
    # A measurement that happens to name people is a last resort: others share it, and some rows lack it.
    best = max(likely, key=lambda key: (key.can_be_invented, key.scores.person, len(key.column.sizes)), default=None)
    while best and (wider := [key for key in keys if _contains(key, best)]):
        best = max(wider, key=lambda key: key.scores.person)
    key = _grouping(best) if best else None
    within = key if best and best.can_be_invented else None
    found = keyless_people(_without_derived(within.traits if within else table, weighed), table, within)
    return found if found and (found.is_sure or not key) else key


def _grouping(key: Evidence) -> Grouping:
    return Grouping([key.column], key.column.groups, key.fixed, key.reason(), is_sure=key.scores.names > SURE)


def _contains(wider: Evidence, key: Evidence) -> bool:
    """Whether `wider` joins groups of `key` and still keeps all that is personal, as a patient joins stays."""
    lost = {trait for trait in key.fixed if trait.is_personal} - {wider.column, *wider.fixed}
    is_coarser = FEW_VALUES <= len(wider.column.sizes) < 0.98 * len(key.column.sizes) and wider.column in key.fixed
    return is_coarser and wider.can_be_invented and not (lost or key.mixes_people or wider.is_of_others)


def _without_derived(columns: list[Profile], weighed: list[Evidence]) -> list[Profile]:
    """A product's price and a zone's borough repeat with them, and say nothing more about a row."""
    derived: set[Profile] = set()
    for one in sorted(weighed, key=lambda one: -len(one.column.sizes)):
        is_other = one.column.is_text or (one.column.header.names_no_people and one.column.is_regular)
        if is_other and one.column not in derived and not (one.column.shape and one.column.shape.is_shared):
            derived.update(trait for trait in one.fixed if not (trait.is_sex or trait.is_birth))
    return [column for column in columns if column not in derived]


def _is_personal(chosen: Grouping) -> bool:
    own = any(column.is_birth or column.shape or column.header.names_people for column in chosen.columns)
    return chosen.is_sure and chosen.reason != RECORDS and (own or any(trait.is_personal for trait in chosen.traits))
