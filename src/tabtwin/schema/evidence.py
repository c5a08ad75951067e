"""The evidence about a column: each sign, with its weight in the three decisions that are made from them.

| Decision | Asks | If its score is above 0 |
|---|---|---|
| names | Does a value stand for one person or record? | The values are invented |
| person | Of the keys that do, are this one's rows one person's? | The highest is the person |
| codes | Are these numbers labels? | The column is a category |

A weight is about the log of the odds by which a sign favours yes. `experiments/kinds.py` measures the decisions.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tabtwin.agreement import joint_keys
from tabtwin.association import unit_ranks
from tabtwin.errors import listing
from tabtwin.schema import headers
from tabtwin.schema.profiles import FEW_VALUES, Profile
from tabtwin.schema.repeats import EVIDENCE, MOST_PAIRS, Pairs

FEWEST_GROUPS = 10  # with fewer, what people share cannot be told from what is each one's own
OF_OTHERS = -4
KEY_LOOK = 2  # the weight of one sign, by which numbers can be a key and no quantity


class Scores(NamedTuple):
    names: float = 0
    person: float = 0
    codes: float = 0


PRIOR = Scores(names=-4.5, person=0.5, codes=-3)


@dataclass(frozen=True, eq=False)
class Evidence:
    column: Profile
    others: Sequence[Profile] = ()  # without them, only the column's own signs count
    is_declared: bool = False  # as an identifier

    @functools.cached_property
    def pairs(self) -> Pairs:
        return Pairs(self.column.groups, np.random.default_rng(0))  # the same table always gives the same answer

    @functools.cached_property
    def fixed(self) -> list[Profile]:
        """The columns on which rows that share a value agree."""
        coarser = [other for other in self.others if len(other.sizes) <= 2 * len(self.column.sizes)]  # slips aside
        return [other for other in coarser if self.repeats and self.pairs.fix(other.coded)]

    @functools.cached_property
    def _own_signs(self) -> list["Sign"]:
        return [sign for sign in OWN_SIGNS if len(self.column.sizes) and sign.holds(self.column)]

    @functools.cached_property
    def signs(self) -> list["Sign"]:
        return self._own_signs + [sign for sign in TABLE_SIGNS if sign.holds(self)]

    @functools.cached_property
    def scores(self) -> Scores:
        return Scores(*np.sum([PRIOR, *(sign.weights for sign in self.signs)], axis=0))

    def reason(self, decision: str = "names") -> str:
        """The weightiest signs in favour."""
        favouring = sorted(self.signs, key=lambda sign: -getattr(sign.weights, decision))
        texts = [sign.text for sign in favouring[:3] if getattr(sign.weights, decision) > 0]
        shape = self.column.shape
        traits = sorted(self.fixed, key=lambda trait: not trait.is_personal)
        text = "; ".join(dict.fromkeys(texts))
        return text.format(
            shape=shape and shape.title, values=len(self.column.sizes), traits=listing([one.name for one in traits], 3)
        )

    @property
    def can_be_invented(self) -> bool:
        """A date or an amount that names someone is still a quantity, and is drawn afresh as one."""
        if self.column.is_text:
            return True
        return not self.column.is_measured and any(sign.weights.names >= KEY_LOOK for sign in self._own_signs)

    @property
    def is_of_others(self) -> bool:
        """Whether one sign alone says that it names staff or things, and not whom the rows are about."""
        return any(sign.weights.person <= OF_OTHERS for sign in self.signs)

    @property
    def repeats(self) -> bool:
        return bool(self.column.sizes.max(initial=0) > 1)

    @property
    def has_groups(self) -> bool:
        return self.repeats and len(self.column.sizes) >= FEWEST_GROUPS

    def fixes(self, is_one: Callable[[Profile], object]) -> bool:
        return self.has_groups and any(map(is_one, self.fixed))

    @property
    def mixes_people(self) -> bool:
        """Whether the table gives a sex or a day of birth, and the groups keep none of them."""
        personal = [other for other in self.others if other.is_sex or (other.is_birth and other.is_date)]
        return self.has_groups and bool(personal) and not any(other in self.fixed for other in personal)

    @property
    def sorts_people(self) -> bool:
        """As an area's code does: there are fewer values than any has rows, and each has both sexes."""
        return self.mixes_people and bool(len(self.column.sizes) < self.column.sizes.min())

    @property
    def is_arbitrary(self) -> bool:
        """Whether the rows of one value are alike, and those of the next no more so than any. Not so a quantity's."""
        if not (self.has_groups and (self.column.coded.ordered or self.column.is_code)):
            return False
        jumps = any(self.pairs.jumps(other.coded) for other in self.fixed)
        return jumps or any(self.pairs.cluster(other.coded) for other in self.others)

    @property
    def is_panel(self) -> bool:
        """Whether another column never repeats among the rows of one value, as a visit's number does not."""
        rows = np.flatnonzero(self.column.groups >= 0)
        pairs = float(self.column.sizes @ (self.column.sizes - 1)) / 2
        for other in self.others if self.has_groups else ():
            if other.coded.distinct <= len(self.column.sizes) and pairs * np.exp(-other.coded.information) > EVIDENCE:
                codes = [self.column.coded.take(rows), other.coded.take(rows)]
                if not self.pairs.agree(other.coded) and len(np.unique(joint_keys(codes))) == len(rows):
                    return True
        return False

    @property
    def is_telling(self) -> bool:
        """Whether the size of a number goes with another column's, as an amount's or a rank's does."""
        header = self.column.header
        if not self.column.is_whole or self.column.is_sorted or header.is_key or header.names_people:
            return False
        rows = np.unique(self.column.groups, return_index=True)[1][-MOST_PAIRS:]
        amounts = [one for one in self.others if one.values.dtype.is_numeric() and not one.looks_issued]
        quantities = [other.coded.codes[rows] for other in amounts]
        if not quantities or len(rows) < FEWEST_GROUPS:
            return False
        own, *others = unit_ranks([codes + 0.0 for codes in [np.arange(len(rows)), *quantities]])
        return bool(np.abs(others @ own).max() > max(0.5, 4 / len(rows) ** 0.5))

    @property
    def stands_for_things(self) -> bool:
        """Whether it is another spelling of a column of products or countries."""
        aliases = [other for other in self.fixed if other.is_text and len(other.sizes) > 0.9 * len(self.column.sizes)]
        is_thing = any(other.is_atlas or (other.are_words and _is_named_for_things(other)) for other in aliases)
        return is_thing and not (self.column.header.names_people or any(other.is_personal for other in self.fixed))

    @property
    def names_a_key(self) -> bool:
        """As `lead` does beside `lead id`, where even one given name is no ordinary word."""
        words = self.column.header.words
        has_key = any(other.header.is_id and other.header.words[:-1] == words for other in self.others)
        return has_key and not self.column.header.names_no_people and self.column.given_names > 0.5

    @property
    def is_beside_people(self) -> bool:
        """Whether each row has a key of its own, and this column's groups are larger than a family."""
        keys = [other for other in self.others if other.is_unique and other.header.names_people]
        return (
            bool(keys)
            and self.has_groups
            and self.column.sizes.mean() > FEWEST_GROUPS / 2
            and not self.fixes(_is_personal)
        )


def _is_named_for_things(column: Profile) -> bool:
    return column.header.names_no_people and not column.shape


def _is_personal(column: Profile) -> bool:
    return column.is_personal


class Sign(NamedTuple):
    text: str
    weights: Scores
    holds: Callable[..., object]


def _named(words: frozenset[str]) -> Callable[[Profile], bool]:
    return lambda column: column.header.has(words)


def _noun(words: frozenset[str]) -> Callable[[Profile], bool]:
    return lambda column: column.header.noun in words


AGREE = "the rows of each of its {values:,} values agree on {traits}"
# fmt: off
OWN_SIGNS = [  #                                            names person codes
    Sign("it holds {shape}",                          Scores(30,    1,    0), lambda c: c.shape),
    Sign("many people share such a name",             Scores(0,    -6,    0), lambda c: c.shape and c.shape.is_shared),
    Sign("its values are opaque tokens",              Scores(30,    0,    0), lambda c: c.is_opaque),
    Sign("its values look handed out",                Scores(4,     0,    0), lambda c: c.looks_issued),
    Sign("its values look like names",                Scores(7,     0,    0), lambda c: c.looks_like_names),
    Sign("its values look like user names",           Scores(5,     0,    0), lambda c: c.looks_like_handles),
    Sign("its values are words",                      Scores(-3,    0,    0), lambda c: c.are_words),
    Sign("its values are codes",                      Scores(1,     0,    0), lambda c: c.is_code),
    Sign("its numbers count up",                      Scores(2,     0,    0), lambda c: c.is_counter),
    Sign("its numbers never repeat",                  Scores(2,     0,    0), lambda c: c.avoids_repeats),
    Sign("its numbers count up again and again",      Scores(-5,    0,    0), lambda c: c.restarts),
    Sign("its numbers have leading zeros",            Scores(2,     0,    4), lambda c: c.is_padded),
    Sign("its numbers are too long to be quantities", Scores(3,     0,    2), lambda c: c.is_overlong),
    Sign("every value has a label",                   Scores(-9,    0,    9), lambda c: c.is_labelled),
    Sign("its values are countries or states",        Scores(-50,   0,    0), lambda c: c.is_atlas),
    Sign("its values are measured",                   Scores(-3,    0,   -9), lambda c: c.is_measured),
    Sign("its days are few, out of decades",          Scores(5,     0,    0), lambda c: c.is_scattered_days),
    Sign("nearly every value differs",                Scores(1.5,   0,    0), lambda c: c.is_unique),
    Sign("most values have one row",                  Scores(0,    -3,    0), lambda c: c.sizes.mean() < 1.5),
    Sign("its values repeat",                         Scores(1,     0,    0), lambda c: c.has_many_groups),
    Sign("it has few values",                         Scores(-2,  -2.5,   0), lambda c: len(c.sizes) < FEW_VALUES),
    Sign("it has very few values",                    Scores(-1,    0,    0), lambda c: len(c.sizes) < FEWEST_GROUPS),
    Sign("a few values have many of the rows",        Scores(-3,    0,    2), lambda c: not c.is_even),
    Sign("a few values have most of the rows",        Scores(-2,    0,    0), lambda c: c.is_skewed),
    Sign("its rows are in a few lumps",               Scores(0,  -4.5,    0), lambda c: c.is_lumpy),
    Sign("it has one value",                          Scores(-6,    0,    0), lambda c: len(c.sizes) == 1),
    Sign("the rows of a value stand together",        Scores(2,     2,    0), lambda c: c.comes_in_runs),
    Sign("it is named like a key",                    Scores(2.5,   0,    0), lambda c: c.header.is_key),
    Sign("it is named like a key",                    Scores(2.5,   3,    4), lambda c: c.header.is_id),
    Sign("it is named like a key",                    Scores(1.5,   0,    0), lambda c: c.header.may_end_as_key),
    Sign("it is named like a code",                   Scores(0,     0,    4), lambda c: c.header.is_code),
    Sign("it is named for people",                    Scores(6,     3,    0), _noun(headers.PEOPLE_WORDS)),
    Sign("it is named for staff",                     Scores(4,    -4,    0), _noun(headers.STAFF_WORDS)),
    Sign("it is named for a person's record",         Scores(1,     0,    0), _noun(headers.BELONGING_WORDS)),
    Sign("it is named for names",                     Scores(4,     0,    0), _named(headers.NAME_WORDS)),
    Sign("it is named for a secret",                  Scores(30,  -20,    0), lambda c: c.is_secret),
    Sign("it is named for a day of birth",            Scores(5,     0,    0), lambda c: c.is_birth),
    Sign("it is named for an age",                    Scores(-4,    0,    0), lambda c: c.is_age and not c.is_birth),
    Sign("it is named for a thing, place or amount",  Scores(-10,  -4,    0), _is_named_for_things),
]
TABLE_SIGNS = [
    Sign("it is declared as an identifier",           Scores(30,    1,    0), lambda e: e.is_declared),
    Sign(AGREE,                                       Scores(14,    6,    0), lambda e: e.fixes(lambda c: c.is_birth)),
    Sign(AGREE,                                       Scores(3,     2,    0), lambda e: e.fixes(lambda c: c.is_sex)),
    Sign(AGREE,                                       Scores(2,     1,    0), lambda e: e.fixes(lambda c: c.is_age)),
    Sign(AGREE,                                       Scores(3,     1,    0), lambda e: e.fixes(lambda c: c.shape)),
    Sign(AGREE,                                       Scores(0,     2,    0), lambda e: e.fixed),
    Sign("rows that share a value are alike",         Scores(2,     0,    0), lambda e: e.is_arbitrary),
    Sign("another column numbers each value's rows",  Scores(1,     1,    0), lambda e: e.is_panel),
    Sign("it names whom another column's key does",   Scores(30,    0,    0), lambda e: e.names_a_key),
    Sign("it stands for a thing or a place",          Scores(-12,  -4,    0), lambda e: e.stands_for_things),
    Sign("its size goes with another column's",       Scores(-4,    0,    0), lambda e: e.is_telling),
    Sign("its groups mix sexes or days of birth",     Scores(-1,   -2,    0), lambda e: e.mixes_people),
    Sign("it sorts many people into a few groups",    Scores(-2,    0,    0), lambda e: e.sorts_people),
    Sign("each row is a person already",              Scores(0,    -9,    0), lambda e: e.is_beside_people),
]
# fmt: on
