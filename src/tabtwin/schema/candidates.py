"""Ways to group a table's rows, and whether the groups are people.

Structure alone cannot tell a patient from a product, since each is a key that keeps some columns fixed. What is kept
fixed, the look of the values and the header decide. Where they do not, the candidate is left unsettled.
"""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.agreement import joint_groups
from tabtwin.arrays import Ints, Rng
from tabtwin.errors import listing
from tabtwin.schema import headers
from tabtwin.schema.headers import POSTCODE_WORDS
from tabtwin.schema.profiles import Profile
from tabtwin.schema.repeats import Pairs, identifying_part

FEWEST_VALUES = 20  # with fewer, only a header or a personal shape makes a column a key
MANY_VALUES = 50
ROWS_A_PERSON = 20  # with more rows to each value, a key of unknown meaning may name a group
FEWEST_REPEATS = 10
MOST_UNEVEN = 4  # the size of a random row's group, over that of a random group


class Verdict(enum.Enum):
    PEOPLE = enum.auto()
    UNSETTLED = enum.auto()
    THINGS = enum.auto()
    NOTHING = enum.auto()


@dataclass(frozen=True)
class PersonCandidate:
    columns: list[Profile]
    groups: Ints  # -1 for a row that is in none
    traits: list[Profile]  # the other columns that a group keeps fixed
    verdict: Verdict = Verdict.NOTHING
    reason: str = ""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def sizes(self) -> Ints:
        counts = np.bincount(self.groups[self.groups >= 0])
        return counts[counts > 0]

    @property
    def personal_traits(self) -> list[Profile]:
        return [trait for trait in self.traits if trait.is_sex or trait.is_birth or trait.shape]

    def judged(self, verdict: Verdict, reason: str = "") -> "PersonCandidate":
        return replace(self, verdict=verdict, reason=reason)


def grouped_by(
    columns: list[Profile], groups: Ints, table: Sequence[Profile], rng: Rng
) -> tuple[PersonCandidate, Pairs]:
    pairs = Pairs(groups, rng)
    others = [column for column in table if column not in columns]
    return PersonCandidate(columns, groups, [column for column in others if pairs.fix(column.coded)]), pairs


def is_named_as_key(column: Profile) -> bool:
    """By its header alone. Of names like keys, visit_number may be a count and savings_account an amount."""
    header = column.header
    if header.names_no_people or not (column.is_text or column.is_whole):
        return False
    if header.names_people or header.has(headers.KEY_WORDS):
        if column.is_whole:  # a small number under `staff` counts them
            return header.is_key or header.noun not in headers.STAFF_WORDS or len(column.sizes) > MANY_VALUES
        return column.is_code or header.is_key or len(column.sizes) > FEWEST_VALUES
    if not header.is_key:
        return False
    if column.is_text or (header.noun in headers.BELONGING_WORDS and column.is_long_number):
        return True
    numbers = column.values.drop_nulls().to_numpy()
    return bool(numbers.min() >= 1_000 or (header.words[-1] in headers.NUMBERING_WORDS and np.median(numbers) >= 1e5))


def key_candidate(column: Profile, table: Sequence[Profile], rng: Rng, *, declared: bool) -> PersonCandidate:
    """One column whose values repeat. A `declared` one is an identifier by the owner's word."""
    candidate, pairs = grouped_by([column], column.groups, table, rng)
    shown = sorted(candidate.traits, key=lambda trait: trait not in candidate.personal_traits)
    keeps = f"the rows of each of its {len(column.sizes):,} values agree on {listing([one.name for one in shown], 3)}"
    if declared and not column.header.names_no_people:
        return candidate.judged(Verdict.PEOPLE, "it is an identifier, and its values repeat")
    if column.shape:
        return _judged_by_shape(candidate, column)
    if _describes_people(candidate, column):
        return candidate.judged(Verdict.PEOPLE, keeps)
    if is_named_as_key(column):
        return _judged_by_name(candidate, column)
    if len(column.sizes) < FEWEST_VALUES or column.sizes.mean() < 1.1:
        return candidate.judged(Verdict.THINGS if column.is_text else Verdict.NOTHING)
    if column.is_birth or (column.is_scattered_days and not candidate.traits):
        return _judged_as_days(candidate, column)
    if column.header.names_no_people:
        return _judged_as_hinted(candidate, column, keeps)
    if not column.is_even:
        return candidate.judged(Verdict.THINGS if column.is_text else Verdict.NOTHING)
    if column.looks_issued or (column.looks_like_names and len(column.sizes) > MANY_VALUES):
        look = "look like keys" if column.looks_issued else "look like names"
        return candidate.judged(Verdict.UNSETTLED, f"its values repeat, and {look}")
    if column.looks_like_handles and len(column.sizes) > MANY_VALUES:
        return candidate.judged(Verdict.UNSETTLED, "its values repeat, and look like user names")
    if column.is_text:
        is_telling = len(candidate.traits) >= (1 if column.is_code else 3) and len(column.sizes) > MANY_VALUES
        return candidate.judged(Verdict.UNSETTLED if is_telling else Verdict.THINGS, keeps)
    if column.is_counter and len(column.sizes) > MANY_VALUES and column.sizes.mean() > 1.5 and not column.is_age:
        return _judged_as_counter(candidate, column, pairs, table, keeps)
    return candidate


def _judged_by_shape(candidate: PersonCandidate, column: Profile) -> PersonCandidate:
    assert column.shape
    telling = [trait for trait in candidate.traits if not trait.is_sex]  # a given name keeps one sex
    if column.shape.is_shared and not telling:
        return candidate
    # Some people are namesakes, and a table of anonymous rows may name the few who served them.
    if not telling and column.shape.style and (column.sizes.mean() < 1.5 or len(column.sizes) < FEWEST_VALUES):
        return candidate
    return candidate.judged(Verdict.PEOPLE, f"it holds {column.shape.title}, and they repeat")


def _describes_people(candidate: PersonCandidate, column: Profile) -> bool:
    """Whether a column's groups keep what only people have."""
    if len(column.sizes) < FEWEST_REPEATS:
        return False
    if any(trait.is_birth for trait in candidate.traits):
        return True
    has_sex = any(trait.is_sex for trait in candidate.traits)
    has_age = any(trait.is_age for trait in candidate.traits)
    if column.header.noun in headers.THING_WORDS:  # clothes have a sex, and films an age
        return False
    is_key = column.is_code or column.is_date or column.looks_issued or column.is_counter or column.is_long_number
    return has_sex and (has_age or column.is_age or is_key or column.header.noun in headers.PLACE_WORDS)


def _mixes_people(candidate: PersonCandidate, table: Sequence[Profile]) -> bool:
    """Whether the table gives a sex or a day of birth, and the groups keep none of them."""
    personal = [column for column in table if column.is_sex or column.is_birth]
    return bool(personal) and not any(column in candidate.traits or column in candidate.columns for column in personal)


def _judged_by_name(candidate: PersonCandidate, column: Profile) -> PersonCandidate:
    header = column.header
    values = len(column.sizes)
    named = candidate.judged(Verdict.PEOPLE, "it is named like a key, and its values repeat")
    if header.names_people and header.is_key:
        return named if values > 2 else candidate
    # A bare `patient` or `member` may count them, or say yes or no.
    if header.names_people or not header.noun or header.noun in headers.BELONGING_WORDS:
        if values > MANY_VALUES or (values >= FEWEST_REPEATS and column.is_even):
            return named if header.is_key or column.is_even else candidate
        return candidate
    if values <= MANY_VALUES:
        return candidate.judged(Verdict.THINGS)
    return named if column.sizes.mean() < ROWS_A_PERSON else named.judged(Verdict.UNSETTLED, named.reason)


def _judged_as_days(candidate: PersonCandidate, column: Profile) -> PersonCandidate:
    """Days of birth that repeat far more often than strangers share one."""
    if not column.is_scattered_days or column.sizes.mean() < 2:
        return candidate
    verdict = Verdict.PEOPLE if column.is_birth else Verdict.UNSETTLED
    return candidate.judged(verdict, "its few days, out of decades, each repeat")


def _judged_as_hinted(candidate: PersonCandidate, column: Profile, keeps: str) -> PersonCandidate:
    """The header names a place, a time, a thing or an amount. Each of those can still stand for one person."""
    noun = column.header.noun
    if noun in headers.QUANTITY_WORDS or (noun in headers.TIME_WORDS and not column.is_regular):
        return candidate
    of_places = headers.PLACE_WORDS | headers.COORDINATE_WORDS
    foreign = [trait for trait in candidate.traits if not trait.header.has(of_places)]
    if noun in POSTCODE_WORDS and any(trait.is_date or trait.is_age or trait.is_text for trait in foreign):
        return candidate.judged(Verdict.UNSETTLED, keeps)
    return candidate.judged(Verdict.THINGS)


def _judged_as_counter(
    candidate: PersonCandidate, column: Profile, pairs: Pairs, table: Sequence[Profile], keeps: str
) -> PersonCandidate:
    """1, 2, 3 and so on may number people, days or children. A key's neighbouring values have nothing in common."""
    if _mixes_people(candidate, table):
        return candidate
    if any(pairs.jumps(trait.coded) for trait in candidate.traits):
        return candidate.judged(Verdict.UNSETTLED, keeps)
    if clustered := [other.name for other in table if other is not column and pairs.cluster(other.coded)]:
        return candidate.judged(Verdict.UNSETTLED, f"rows that share its value are alike in {listing(clustered, 3)}")
    if len(column.sizes) > 2 * MANY_VALUES and column.comes_in_runs:
        return candidate.judged(Verdict.UNSETTLED, "it counts off runs of rows")
    return candidate


def set_candidate(found: list[Profile], table: Sequence[Profile], rng: Rng) -> PersonCandidate:
    """Columns that repeat together beyond chance."""
    chosen = {column.name for column in identifying_part([column.coded for column in found])}
    columns = [column for column in found if column.name in chosen]
    candidate, _ = grouped_by(columns, joint_groups([column.coded for column in columns]), table, rng)
    members = [*columns, *candidate.traits]
    sizes = np.bincount(joint_groups([column.coded for column in found]))
    repeats = int((sizes > 1).sum())
    has_birth = any(column.is_birth for column in found)
    if repeats < max(FEWEST_REPEATS, 0.005 * len(sizes)) and not (has_birth and sizes.max() > 2):
        return candidate
    if len(sizes) < FEWEST_VALUES:
        return candidate
    together = "they repeat together far beyond chance"
    has_sex = any(column.is_sex for column in members)
    has_more = any(column.is_age or column.is_date or column.header.has(POSTCODE_WORDS) for column in members)
    if has_birth or (has_sex and has_more) or any(column.shape for column in found):
        return candidate.judged(Verdict.PEOPLE, together)
    # Round amounts repeat together too, but a few of their combinations take most of the rows.
    is_uneven = sizes @ sizes / sizes.sum() > MOST_UNEVEN * sizes.mean()
    if sizes[sizes > 1].sum() < 0.3 * sizes.sum() or is_uneven:
        return candidate
    if _mixes_people(candidate, table) and not any(column.is_position for column in found):
        return candidate
    hinted = [column.coded for column in found if _names_things(column)]
    if hinted and joint_groups(hinted).max() + 1 > 0.8 * len(candidate.sizes):
        return candidate.judged(Verdict.THINGS)
    return candidate.judged(Verdict.UNSETTLED, together)


def _names_things(column: Profile) -> bool:
    noun = column.header.noun
    if noun in headers.TIME_WORDS:
        return column.is_regular
    is_price = noun in ("price", "cost", "fee", "fare", "rate", "total", "tip", "tax", "sales", "profit")
    return is_price or noun in headers.THING_WORDS or noun in headers.PLACE_WORDS - POSTCODE_WORDS
