"""Whether the three tables allow a verdict about people at all."""

import numpy as np
import polars as pl

from tabtwin.auditing.estimates import Layer
from tabtwin.auditing.own_view import surely_same
from tabtwin.auditing.trio import Trio
from tabtwin.errors import listing
from tabtwin.schema.people import answers, question
from tabtwin.schema.person_search import RECORDS

OVERLAP = 0.02  # of the holdout's people; fewer are simply left out of the attacks
CHANCE_OVERLAP = 0.1  # the same where no key names them, so that strangers can look alike
OWN_HOLDOUT = "Give a holdout of people whom the generator never saw."
ROW_BUDGET = "Keep one row of each person. Someone with k rows is protected only as by k times the budget's μ."


def audit_people(trio: Trio, layer: Layer) -> None:
    person = trio.view.person
    layer.figures["person"] = {
        "columns": person.columns,
        "reason": person.reason,
        "unsettled": person.unsettled,
        "train": trio.train.count,
        "holdout": trio.holdout.count,
    }
    if trio.real_people.max() + 1 < len(trio.real_people):
        names = listing(person.columns, 4)
        trio.note(f"Rows that agree on {names} are one person, so rows are not people: the attacks count people.")
    if person.unsettled:
        advice = "If so, keep one row of each: the budget protects one row. If not, give --no-person."
        layer.report("inconclusive", question(person), answers(person), under_budget=advice)
    if overruled := trio.view.overruled:
        layer.report(
            "inconclusive",
            f"The declared person splits up what look like people: {listing(overruled.columns)}, since "
            f"{overruled.reason}. The attacks cannot see a leak of those.",
            f"Give --person {','.join(overruled.columns)}, or declare none.",
            under_budget=ROW_BUDGET,
        )
    if not _report_row_budget(trio, layer):
        _audit_overlap(trio, layer)
    _audit_unchecked(trio, layer)


def _report_row_budget(trio: Trio, layer: Layer) -> bool:
    """Warn if a private twin's people have several rows, and say whether they do."""
    person = trio.view.person
    sizes = np.bincount(trio.real_people)
    if not layer.is_private or person.unsettled or person.reason == RECORDS or sizes.max() == 1:
        return False
    if sizes.mean() < 1 + OVERLAP and sizes.max() < 3:  # as from keys that meet by chance
        return False
    text = (
        f"People seem to have up to {sizes.max():,} rows each, by {listing(person.columns, 4)}. The budget protects "
        "one row, and the holdout has other rows of the same people."
    )
    layer.report("warn", text, ROW_BUDGET)
    return True


def _audit_overlap(trio: Trio, layer: Layer) -> None:
    person = trio.view.person
    known = trio.is_member[trio.holdout.people]
    if not known.any() or person.reason == RECORDS:  # repeated records fall on both sides of any split by rows
        return
    is_key = len(person.columns) == 1 and trio.view.personal.get(person.columns[0]) == "identifier"
    is_sure = person.declared or (is_key and not person.traits)
    people = trio.real_people
    if not is_sure:
        people = surely_same(pl.concat([trio.train.frame, trio.holdout.frame]), person, people)
    train, holdout = (np.unique(part) for part in np.split(people, [len(trio.train)]))
    count = int(np.isin(holdout, train).sum())
    if count > max((OVERLAP if is_sure or person.traits else CHANCE_OVERLAP) * len(holdout), 1):
        layer.report(
            "inconclusive",
            f"{count:,} of the holdout's {len(holdout):,} people, by {listing(person.columns, 4)}, also have training "
            "rows, so it cannot show a leak.",
            OWN_HOLDOUT,
        )


def _audit_unchecked(trio: Trio, layer: Layer) -> None:
    if trio.extra.width:
        extra = listing(map(repr, trio.extra.columns))
        trio.note(f"Only the synthetic table has {extra}; it was searched for real identifiers and text.")
    names = [values.name for values in trio.extra.get_columns() if not _says_nothing(values)]
    layer.figures["unchecked"] = names
    if names:
        layer.report(
            "inconclusive",
            f"Unchecked: {listing(names)}. The training table has no such column, so the audit cannot tell whether "
            "the values are real.",
            "Drop that from the twin, or audit with real tables that have it.",
        )


def _says_nothing(values: pl.Series) -> bool:
    """An empty column, or the row numbers that many tools add."""
    if values.dtype.is_integer() and not values.has_nulls() and values[0] in (0, 1):
        return bool((values.diff() == 1).all())
    return not values.count()
