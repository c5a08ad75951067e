"""Giving drawn rows all that is in use. Whole owners are drawn again, so that every rule still holds."""

from collections.abc import Mapping, Sequence

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.linked.context import take
from tabtwin.linked.model import FittedModel
from tabtwin.linked.related.redrawing import rows_by_owner, with_owners_from
from tabtwin.linked.related.repeats import repeating_rows
from tabtwin.linked.related.sources import OWNER, SEQUENCE, EncodedTables
from tabtwin.rules.kinds import Unique

CANDIDATE_ROWS = 3_000
ROUNDS = 3
TRIES = 20  # for each code, in a round


def with_parents_in_use(chosen: Ints, wanted: Floats, rng: Rng) -> Ints:
    chosen = chosen.copy()
    for parent in np.setdiff1d(wanted, chosen):
        spare = np.flatnonzero((chosen >= 0) & (np.bincount(chosen + 2)[chosen + 2] > 1))
        if len(spare):
            chosen[rng.choice(spare)] = parent
    return chosen


def _holders(values: Values, wanted: Mapping[str, Floats]) -> list[Bools]:
    """For each code, the rows that have it."""
    return [
        holders
        for column, codes in wanted.items()
        for holders in ([values[column] == code for code in codes] if len(codes) else [values[column] > 0])
    ]


def _shown(values: Values, wanted: Mapping[str, Floats]) -> Bools:
    return np.array([holders.any() for holders in _holders(values, wanted)], bool)


def cover(model: FittedModel, rows: EncodedTables, name: str, distinct: Sequence[Unique], rng: Rng) -> None:
    member = model.tables[name]
    size = rows.sizes[name]
    wanted = {column: codes for column, codes in member.in_use.items() if column in rows.values[name]}
    if not (member.generator and size):
        return
    needed = {column.name for column in member.generator.given}
    given = {one.name: one.of(name, rows) for one in member.sources if one.name in needed}
    for _ in range(ROUNDS):
        drawn = rows.with_parents(name)
        shown = _shown(drawn, wanted)
        if shown.all():
            return
        sizes = rows_by_owner(drawn, 1)
        copies, originals = np.divmod(np.arange(size * (CANDIDATE_ROWS // size + 1)), size)
        owners = copies * len(sizes) + drawn[OWNER][originals].astype(np.int64)
        fresh, kept = member.generator.draw(owners, take(given, originals), rng, None)
        again = take(drawn, originals[kept]) | fresh.values | {SEQUENCE: fresh.owners + 0.0}
        for place, holders in enumerate(_holders(again, wanted)):
            for owner in rng.permutation(np.unique(owners[kept][holders]))[: TRIES * (not shown[place])]:
                own = take(again, np.flatnonzero(owners[kept] == owner))
                values = with_owners_from(drawn, own, np.arange(len(sizes)) == owner % len(sizes))
                is_sound = len(values[OWNER]) == size and not any(rule.broken(values, {}).any() for rule in distinct)
                is_better = is_sound and (_shown(values, wanted) >= shown).all()
                if is_better and not repeating_rows(model, rows.with_table(name, values), name).any():
                    drawn, shown = values, _shown(values, wanted)
                    break
        rows.set_with_parents(name, drawn)
