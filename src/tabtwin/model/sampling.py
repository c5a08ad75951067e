"""Drawing rows that keep the rules and meet a request, and typing them."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.column import PresenceCodec, Values, within_label_bounds
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.model.invention import invented_values
from tabtwin.model.pointers import pointing
from tabtwin.model.requests import Conditions, Request
from tabtwin.model.table_model import TableModel
from tabtwin.model.uniqueness import UniqueRows
from tabtwin.schema.spec import NEW_CLUSTERS

BLOCK_ROWS = 8_400  # part of what a seed means, so it never changes
MAX_ROWS = 10**10
HOPELESS_DRAWS = 60_000  # with next to no matching row among so many, a request is given up
RAREST_SHARE = 1 / 2_000
CLIPPED_WEIGHT = 0.03  # the share of the weight that capping may take from the likeliest rows


def requested_rows(
    matching: Callable[[int, Rng, Conditions], Values],
    request: Request,
    places: Ints,
    unique: UniqueRows | None,
    rng: Rng,
) -> Values:
    """A row for each place in the sample, of the class that is due there."""
    classes = rng.permutation(request.classes_at(places))
    values: Values = {}
    for position in np.unique(classes):
        members = classes == position
        conditions = request.for_class(position)

        def draw(count: int, conditions: Conditions = conditions) -> Values:
            return matching(count, rng, conditions)

        drawn = unique.draw(draw, int(members.sum())) if unique else draw(int(members.sum()))
        for name, column in drawn.items():
            values.setdefault(name, np.empty(len(places)))[members] = column
    return values


def warn_of_longer_identifiers(model: TableModel, counts: dict[str, int]) -> None:
    for name, column in model.columns.items():
        maker = column.codec.maker if isinstance(column.codec, PresenceCodec) else None
        if maker and column.reason != NEW_CLUSTERS and counts[name] and maker.widens(counts[name]):
            warn(f"Column {name!r} has too few unused identifiers of its length, so some are longer.")


def matching_rows(model: TableModel, rows: int, rng: Rng, conditions: Conditions) -> Values:
    """Exactly `rows` rows that keep the rules and meet the conditions."""

    def candidates(count: int) -> tuple[Values, Floats]:
        context = model.variables.context_of_conditions(conditions, count, rng)
        return model.finish(model.generate(count, rng, context), rng)

    return accepted_rows(candidates, model, rows, rng, conditions)


def accepted_rows(
    candidates: Callable[[int], tuple[Values, Floats]], model: TableModel, rows: int, rng: Rng, conditions: Conditions
) -> Values:
    """Rejection sampling from weighted candidates. None is used twice."""
    kept = []
    tried = 0
    found = 0
    while found < rows:
        count = rows
        if tried or conditions:
            needed = int(1.2 * (rows - found) * (tried + 1) / (found + 1))
            count = min(max(needed, 1_024 if conditions else 32), 2 * BLOCK_ROWS)
        values, weights = candidates(count)
        for name, allowed in conditions.items():
            weights *= allowed.holds(values[name], model.columns[name])
        accepted = np.flatnonzero(_accepted(weights, rng))[: rows - found]
        kept.append({name: column[accepted] for name, column in values.items()})
        tried += count
        found += len(accepted)
        if tried >= HOPELESS_DRAWS and found < min(rows, tried * RAREST_SHARE):
            raise _hopeless(model, conditions, tried, found)
    return {name: np.concatenate([part[name] for part in kept]) for name in kept[0]}


def _accepted(weights: Floats, rng: Rng) -> Bools:
    """The few largest weights are capped, or one outlier would turn all the others away."""
    ranked = np.sort(weights)[::-1]
    positive = int(np.count_nonzero(ranked))
    if not positive or ranked[positive - 1] == ranked[0]:
        return np.asarray(weights > 0)
    lost_by_capping = np.cumsum(ranked) - ranked * np.arange(1, len(ranked) + 1)
    cap = ranked[np.searchsorted(lost_by_capping, CLIPPED_WEIGHT * ranked.sum(), "right") - 1]
    cap = min(cap, ranked[min(len(ranked) // 500, positive - 1)])
    return np.asarray(rng.random(len(weights)) * cap < weights)


def _hopeless(model: TableModel, conditions: Conditions, tried: int, found: int) -> TabtwinError:
    if not conditions and not model.rules.all:
        return TabtwinError(f"Only {found} of {tried:,} drawn rows were within the columns' bounds. Widen those.")
    if not conditions:
        rules = listing([rule.text for rule in model.rules.all], 4)
        return TabtwinError(
            f"Only {found} of {tried:,} drawn rows kept every rule and bound together ({rules}). "
            "Switch off, in the schema, the rules that contradict each other."
        )
    related = [rule.text for rule in model.rules.all if conditions.keys() & {rule.column, *rule.inputs}]
    because = f" These rules bear on it: {listing(related, 4)}." if related else ""
    return TabtwinError(
        f"The request on {listing(map(repr, conditions))} is impossible or too rare: {found} of {tried:,} "
        f"drawn rows met it.{because} Widen a range, or drop a condition."
    )


def typed_rows(
    model: TableModel,
    values: Values,
    *,
    places: Ints,
    seed: int,
    rng: Rng,
    known: pl.DataFrame | None = None,
    made: Mapping[str, pl.Series] | None = None,
    owners: Ints | None = None,
) -> pl.DataFrame:
    """`places` numbers the rows within the whole sample. The `known` columns stay as they are.

    Some of the invented ones may have been `made` already. With no `owners`, each row stands alone.
    """
    known = pl.DataFrame() if known is None else known
    kept = [cells for cells in known if cells.name in model.columns]
    known = pl.DataFrame({**known.to_dict(), **(made or {})})
    series = invented_values(model.columns, values, places=places, seed=seed, rng=rng, known=known)
    for name, column in model.columns.items():
        if not isinstance(column.codec, PresenceCodec):
            series[name] = column.codec.decode(within_label_bounds(column, values, model.columns))
    series |= known.to_dict()
    frame = pl.DataFrame({name: series[name] for name in model.columns if name in series})
    for pointer in model.pointers:
        frame = pointing(frame, pointer, rng)
    if model.members:
        owners = np.arange(frame.height) if owners is None else owners
        frame = model.members.linked(frame, values, model.columns, owners, rng)
    return frame.with_columns(kept)
