"""Finding whom a table is about, from the structure of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabtwin.agreement import MISSING, joint_groups
from tabtwin.arrays import Rng
from tabtwin.schema import headers
from tabtwin.schema.candidates import (
    FEWEST_REPEATS,
    FEWEST_VALUES,
    PersonCandidate,
    Verdict,
    grouped_by,
    is_named_as_key,
    key_candidate,
    set_candidate,
)
from tabtwin.schema.profiles import Profile
from tabtwin.schema.repeats import EVIDENCE, repeating_sets, without_smooth, without_varying
from tabtwin.schema.spec import LABELS, RECORDS, Person, Schema

MOST_KEYS = 200  # candidates tried in a wide table; each is compared with every other column
EACH_ROW = "no key and no set of columns repeats as people do"


@dataclass(frozen=True)
class Findings:
    person: Person
    keys: dict[str, str] = field(default_factory=dict)  # columns whose values name someone, with the reason
    is_personal: bool = False  # whether the groups were found to have what only people have


def find_person(frame: pl.DataFrame, declared: Schema) -> Findings:
    """The declared person, or else the likeliest one; and the columns that must be invented to protect people."""
    rng = np.random.default_rng(0)  # the same table always gives the same answer
    table = [Profile(values) for values in frame.get_columns() if values.count()]
    keys = _key_candidates(table, declared, rng)
    if declared.person is not None:
        person = declared.person
        chosen = _declared_candidate(person, table, rng)
    else:
        unsettled = [key for key in keys if key.verdict is Verdict.UNSETTLED]
        # The fit obeys a declared kind, but only a declared person answers the question.
        protected = [key for key in unsettled if not _is_declared_label(key.columns[0], declared)]
        chosen = _chosen(table, keys, protected, rng)
        person = _as_person(chosen, unsettled)
    reasons = {key.names[0]: key.reason for key in keys if _is_invented(key, person)}
    if declared.person and len(person.columns) == 1:  # a drawn key would merge people
        reasons.setdefault(person.columns[0], "it names the declared person")
    if chosen is None:
        return Findings(person, reasons)
    traits = [trait.name for trait in chosen.traits]
    return Findings(replace(person, traits=traits), _own_codes(chosen) | reasons, _is_personal(chosen))


def find_keys(frame: pl.DataFrame, declared: Schema) -> Findings:
    """For a table whose foreign keys say whose each row is. Its own columns may still name people, or seem to."""
    table = [Profile(values) for values in frame.get_columns() if values.count()]
    keys = _key_candidates(table, declared, np.random.default_rng(0))
    doubt = _as_person(None, [key for key in keys if key.verdict is Verdict.UNSETTLED])
    return Findings(Person(), {key.names[0]: key.reason for key in keys if _is_invented(key, doubt)})


def _key_candidates(table: Sequence[Profile], declared: Schema, rng: Rng) -> list[PersonCandidate]:
    def is_declared(column: Profile) -> bool:
        entry = declared.columns.get(column.name)
        return entry is not None and entry.kind == "identifier" and entry.is_owners_word

    repeating = [column for column in table if column.coded.distinct > 2 and column.coded.counts[1:].max() > 1]
    repeating.sort(key=lambda column: (not (column.is_text or column.header.is_key), -column.coded.distinct))
    return [
        key_candidate(column, table, rng, declared=is_declared(column))
        for column in repeating[:MOST_KEYS]
        if len(column.sizes) > 1 and column.sizes.max() > 1
    ]


def _is_declared_label(column: Profile, declared: Schema) -> bool:
    entry = declared.columns.get(column.name)
    return entry is not None and (entry.kind in LABELS or (entry.kind is None and bool(entry.values)))


def _can_be_invented(column: Profile) -> bool:
    """A date or a measurement that names someone is still a quantity, and is drawn afresh as one."""
    if column.is_text:
        return True
    if not column.is_whole or column.is_age or column.header.noun in headers.QUANTITY_WORDS:
        return False
    return is_named_as_key(column) or column.looks_issued or column.is_counter or bool(column.shape)


def _is_invented(key: PersonCandidate, person: Person) -> bool:
    column = key.columns[0]
    if [column.name] == person.columns or (key.verdict is Verdict.UNSETTLED and column.name in person.unsettled):
        return _can_be_invented(column)
    is_plain_key = column.is_text or is_named_as_key(column) or column.looks_issued
    return key.verdict is Verdict.PEOPLE and is_plain_key and _can_be_invented(column)


def _declared_candidate(person: Person, table: Sequence[Profile], rng: Rng) -> PersonCandidate | None:
    columns = [column for column in table if column.name in person.columns]
    if not columns:
        return None
    groups = columns[0].groups if len(columns) == 1 else joint_groups([column.coded for column in columns])
    return grouped_by(columns, groups, table, rng)[0]


def _chosen(
    table: Sequence[Profile], keys: list[PersonCandidate], unsettled: list[PersonCandidate], rng: Rng
) -> PersonCandidate | None:
    sure = [key for key in keys if key.verdict is Verdict.PEOPLE]
    if any(_names_one_row_each(column) for column in table):
        # Beside a key of people with a row each, another that keeps nothing personal names staff or relatives.
        sure = [key for key in sure if key.personal_traits and not _names_staff(key)]
        unsettled = []
    # A measurement that happens to name people is a last resort: others share it, and some rows lack it.
    measured = [key for key in sure if not _can_be_invented(key.columns[0])]
    sure = [key for key in sure if _can_be_invented(key.columns[0])]
    best = max(sure, key=_rank, default=None)
    while best and (wider := [key for key in sure if _contains(key, best)]):
        best = max(wider, key=_rank)
    # One person may stand behind several orders, or behind no key at all.
    fixed = table if best is None or _names_staff(best) else best.traits
    found = _best_set(_without_derived(fixed, keys), table, best if fixed is not table else None, rng)
    if found and found.verdict is Verdict.PEOPLE:
        return found
    if best and not _is_personal(best) and (behind := [key for key in unsettled if _contains(key, best)]):
        return max(behind, key=_rank)
    if best or measured:
        return best or max(measured, key=_rank)
    if found:
        unsettled = [key for key in unsettled if key.columns[0] in found.columns]
    return max(unsettled, key=lambda key: len(key.traits), default=found)


def _names_one_row_each(column: Profile) -> bool:
    is_unique = column.coded.distinct == len(column.values)
    return is_unique and column.header.noun in headers.PEOPLE_WORDS and (column.is_text or column.is_whole)


def _names_staff(key: PersonCandidate) -> bool:
    return key.columns[0].header.has(headers.STAFF_WORDS)


def _rank(key: PersonCandidate) -> tuple[bool, bool, bool, int, float]:
    """The likeliest key is named for people, keeps the most that is personal, and has the most rows to a value."""
    column = key.columns[0]
    personal = len(key.personal_traits) + bool(column.is_sex or column.is_birth or column.shape)
    repeats = float(column.sizes.mean())
    return not _names_staff(key), repeats > 1.05, column.header.names_people, personal, repeats


def _contains(wider: PersonCandidate, key: PersonCandidate) -> bool:
    """Whether `wider` joins groups of `key` and still keeps all that is personal, as a patient joins stays."""
    lost = {trait.name for trait in key.personal_traits} - {trait.name for trait in wider.traits} - {*wider.names}
    is_coarser = len(wider.sizes) < 0.98 * len(key.sizes) and wider.columns[0] in key.traits
    return is_coarser and not lost and not _names_staff(wider) and len(wider.sizes) >= FEWEST_VALUES


def _without_derived(columns: Sequence[Profile], keys: list[PersonCandidate]) -> list[Profile]:
    """A product's price and a zone's borough repeat with them, and say nothing more about a row."""
    derived: set[str] = set()
    for key in sorted(keys, key=lambda key: -len(key.sizes)):
        if key.verdict is Verdict.THINGS and key.names[0] not in derived:
            derived.update(trait.name for trait in key.traits if not (trait.is_sex or trait.is_birth))
    return [column for column in columns if column.name not in derived]


def _best_set(
    columns: list[Profile], table: Sequence[Profile], key: PersonCandidate | None, rng: Rng
) -> PersonCandidate | None:
    """Among one row of each group of `key`, if there is one."""
    columns = [column for column in columns if column.coded.counts.max() > 1]
    if key is not None:
        firsts = np.unique(key.groups, return_index=True)[1]
        columns = [Profile(column.values.gather(firsts)) for column in columns]
    by_name = {column.name: column for column in columns}
    searched = table if key is None else columns
    coded = [column.coded for column in columns]
    sets = [[by_name[column.name] for column in found] for found in repeating_sets(coded, rng)]
    sets += _about_birth(columns)
    candidates = [set_candidate(found, searched, rng) for found in sets]
    if key is None and (records := _repeated_records(columns, rng)):
        # A set that groups the rows no further than whole records do is just those records.
        candidates = [one for one in candidates if len(one.sizes) < 0.9 * len(records.sizes)] + [records]
    for verdict in (Verdict.PEOPLE, Verdict.UNSETTLED):
        if judged := [candidate for candidate in candidates if candidate.verdict is verdict]:
            return min(judged, key=lambda candidate: len(candidate.sizes))
    return None


def _about_birth(columns: list[Profile]) -> list[list[Profile]]:
    """What the rows of the commonest day of birth share. Random rows miss the one person who has many."""
    sets = []
    for birth in (column for column in columns if column.is_birth):
        rows = birth.coded.codes == 1 + birth.coded.counts[1:].argmax()
        shared = [birth]
        evidence = 0.0
        for column in columns:
            counts = np.bincount(column.coded.codes[rows])
            if column is not birth and counts.max() > 0.7 * rows.sum() and counts.argmax() != MISSING:
                shared.append(column)
                evidence += (counts.max() - 1) * column.coded.match_weights[counts.argmax()]
        # Each of the many people who were born on a placeholder such as 1900-01-01 would add a little.
        if evidence > max(EVIDENCE, 2 * rows.sum()):
            sets.append([column for column in columns if column in shared])
    return sets


def _repeated_records(columns: list[Profile], rng: Rng) -> PersonCandidate | None:
    """Rows that are equal in every column, where chance does not explain that."""
    if len(columns) < 2:
        return None
    coded = [column.coded for column in columns]
    groups = joint_groups(coded)
    sizes = np.bincount(groups)
    if (sizes > 1).sum() < max(FEWEST_REPEATS, 0.02 * len(sizes)):
        return None
    coded = without_smooth(coded)
    if len(without_varying(coded, rng)) < len(coded):
        return None
    # Only rows that are far more varied than their number can be told apart by their values.
    if sum(column.information for column in coded) < 2 * np.log(len(sizes)) + 4:
        return None
    return PersonCandidate(columns, groups, [], Verdict.PEOPLE, RECORDS)


def _as_person(chosen: PersonCandidate | None, unsettled: list[PersonCandidate]) -> Person:
    if chosen is None:
        names = [name for key in unsettled for name in key.names]
        return Person(reason=EACH_ROW, declared=False, unsettled=names)
    # Another name for the chosen groups is no further question.
    alike = [key for key in unsettled if key.columns[0] in chosen.traits and len(key.sizes) > 0.6 * len(chosen.sizes)]
    kept = {*chosen.names, *(key.names[0] for key in alike)}
    others = [key for key in unsettled if key.names[0] not in kept]
    asked = [chosen, *others] if chosen.verdict is Verdict.UNSETTLED else others
    return Person(chosen.names, chosen.reason, declared=False, unsettled=[name for key in asked for name in key.names])


def _is_personal(chosen: PersonCandidate) -> bool:
    if chosen.verdict is not Verdict.PEOPLE or chosen.reason == RECORDS:
        return False
    own = any(column.is_birth or column.shape or column.header.names_people for column in chosen.columns)
    return own or bool(chosen.personal_traits)


def _own_codes(chosen: PersonCandidate) -> dict[str, str]:
    """The codes that nearly every person has one of to themselves, such as a postcode or a second number."""
    people = len(chosen.sizes)
    codes = {}
    for column in [*chosen.columns, *chosen.traits]:
        is_label = column.is_code or is_named_as_key(column) or column.header.has(headers.POSTCODE_WORDS | {"code"})
        is_own = people >= FEWEST_VALUES and 0.6 * people < column.coded.distinct
        if is_own and (column.is_text or column.is_whole) and (is_label or column.shape):
            codes[column.name] = "nearly every person has a value of their own"
    if len(chosen.columns) == 1 and not chosen.reason and (chosen.columns[0].is_text or chosen.columns[0].is_whole):
        codes[chosen.names[0]] = "it names the person"
    return codes
