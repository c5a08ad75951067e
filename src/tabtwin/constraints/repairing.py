"""Making one table's drawn rows obey its constraints.

The model keeps most of them as it draws. This is for the rest, such as the length of a filler or a check that is no
rule. A failing row is edited, or takes the values of a neighbour in the twin, so no real value is needed.
"""

from collections.abc import Collection

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Ints, Rng
from tabtwin.constraints.conditions import Changes, Condition, conditions_of
from tabtwin.constraints.overlaps import Overlaps
from tabtwin.constraints.range_ends import as_structs, end_type
from tabtwin.constraints.repeats import UniqueIndex
from tabtwin.notations.composite.ranges import RangeCell
from tabtwin.tables.definitions import TableDefinition
from tabtwin.tables.names import inner_name
from tabtwin.tables.splitting import joined
from tabtwin.tables.table import Layout

ROUNDS = 3  # since one repair may undo another
DONOR_TRIES = 12
REPAIRING_STREAM = 2**44


class Repairer:
    """Takes the batches of one sample in turn. Other rows point at the `fixed` columns, so these never change."""

    def __init__(self, layout: Layout, definition: TableDefinition, fixed: Collection[str] = ()) -> None:
        self._layout = layout
        self._definition = definition.keeping(layout.whole_names())
        self._fixed = set(fixed)
        self._conditions = conditions_of(self._definition)
        # Ranges that are not modelled are single points, which overlap only where they repeat.
        self._indexes = [
            Overlaps.of(one, self._definition) or UniqueIndex(one, self._definition) for one in self._definition.unique
        ]
        indexed = {name for index in self._definition.unique for name in index.columns}
        columns = [column for column in self._definition.columns if column.name in indexed]
        self._formulas = {inner_name(column.name): column.generated for column in columns if column.generated}
        self._rng: Rng = np.random.default_rng(REPAIRING_STREAM)
        self.broken: dict[str, None] = {}  # the constraints for which rows were left out

    def repaired(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Bools]:
        """The rows, and which of them still fail."""
        conditions = [*self._conditions, *(index.condition for index in self._indexes)]
        is_failing = np.zeros(frame.height, bool)
        for _ in range(ROUNDS):
            view = self._view(frame)
            failing = [condition for condition in conditions if condition.fails(view).any()]
            if not failing:
                break
            for condition in failing:
                frame = self._rearranged(frame, condition)
                frame = self._changed(frame, condition, condition.edits)
                frame = self._from_donors(frame, condition)
                frame = self._changed(frame, condition, condition.replacements)
        else:
            view = self._view(frame)
            for condition in conditions:
                if (fails := condition.fails(view)).any():
                    is_failing |= fails.to_numpy()
                    self.broken[condition.text] = None
        for index in self._indexes:
            index.remember(view.filter(~is_failing) if is_failing.any() else view)
        return frame, is_failing

    def _view(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows as the database will see them: with whole cells, spelled texts and computed columns."""
        frame, layout = joined(frame, self._layout)
        texts = []
        for column in layout.columns:
            declared = self._definition.column(column.name)
            if declared and declared.type.family in ("text", "enum", "uuid") and column.spelling:
                texts.append(column.restore(frame[column.name]).cast(pl.String).alias(column.name))
            elif declared and (item := end_type(declared.type)):
                texts.append(as_structs(frame[column.name], item))
        frame = frame.with_columns(texts)
        for name, formula in self._formulas.items():
            from tabtwin.constraints.evaluation import evaluated  # sqlglot takes time to import

            if (values := evaluated(formula, self._definition.system, frame)) is not None:
                frame = frame.with_columns(values.alias(name))
        return frame

    def _others(self, condition: Condition, names: Collection[str]) -> list[Condition]:
        """Those that a change of these columns may break."""
        wholes = {name for name in self._layout.whole_names() if not set(names).isdisjoint(self._layout.parts_of(name))}
        return [one for one in self._conditions if one is not condition and not wholes.isdisjoint(one.columns)]

    def _adopted(self, frame: pl.DataFrame, condition: Condition, rows: Ints, new: pl.DataFrame) -> pl.DataFrame:
        """With those of the new values that repair their row, and break nothing in it."""
        before = self._view(frame[rows])
        after = self._view(frame[rows].with_columns(new.get_columns()))
        is_better = ~condition.fails(after)
        for other in self._others(condition, new.columns):
            is_better &= ~other.fails(after) | other.fails(before)
        chosen = is_better.to_numpy()
        return frame.with_columns(frame[one.name].clone().scatter(rows[chosen], one.filter(chosen)) for one in new)

    def _failing(self, frame: pl.DataFrame, condition: Condition) -> Ints:
        return np.flatnonzero(condition.fails(self._view(frame)).to_numpy())

    def _rearranged(self, frame: pl.DataFrame, condition: Condition) -> pl.DataFrame:
        for rearrangement in condition.rearrangements:
            rows, new = rearrangement(self._view(frame))
            if new.height and self._may_hold(frame, new):
                frame = self._adopted(frame, condition, rows, self._stored(new, frame))
        return frame

    def _changed(self, frame: pl.DataFrame, condition: Condition, changes: Changes) -> pl.DataFrame:
        rows = self._failing(frame, condition)
        view = self._view(frame[rows])
        is_left = np.ones(len(rows), bool)
        for change in changes(view, self._rng) if len(rows) else ():
            new = view.with_columns(change).select(_name(one) for one in change)
            if self._may_hold(frame, new):
                frame = self._adopted(frame, condition, rows[is_left], self._stored(new.filter(is_left), frame))
                is_left = np.isin(rows, self._failing(frame, condition))
            if not is_left.any():
                break
        return frame

    def _may_hold(self, frame: pl.DataFrame, new: pl.DataFrame) -> bool:
        """A link may be emptied, or swapped with another to the same table, but cannot be given any value."""
        links = [link for link in self._definition.foreign_keys if not set(link.columns).isdisjoint(new.columns)]
        is_swap = new.width == len(links) == 2 and len({(link.to, *link.at) for link in links}) == 1
        keeps_links = not links or is_swap or new.null_count().min_horizontal().item() == new.height
        return keeps_links and all(self._can_store(one, frame) for one in new) and self._fixed.isdisjoint(new.columns)

    def _can_store(self, values: pl.Series, frame: pl.DataFrame) -> bool:
        composite = self._layout.composite_of(values.name)
        if composite:
            return isinstance(composite.structure, RangeCell) and values.dtype in (pl.String, pl.Null)
        return values.name in frame

    def _stored(self, new: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
        """Whole cells as the frame's columns hold them."""
        columns = []
        for values in new:
            if composite := self._layout.composite_of(values.name):
                texts = composite.structure.split(values.cast(pl.String))
                columns += [texts[key].alias(part) for key, part in composite.parts.items()]
            else:
                columns.append(values)
        return pl.DataFrame([self._as_stored(one, frame[one.name]) for one in columns])

    def _as_stored(self, values: pl.Series, like: pl.Series) -> pl.Series:
        notation = self._layout[like.name].notation
        if values.dtype == pl.String and like.dtype != pl.String:
            return notation.parse(values) if notation else _cast(values, like.dtype)
        return _cast(values, like.dtype)

    def _from_donors(self, frame: pl.DataFrame, condition: Condition) -> pl.DataFrame:
        """First the nearest row that passes, which is often the same person's, and then any."""
        groups = self._donated(condition)
        for attempt in range(DONOR_TRIES):
            rows = self._failing(frame, condition)
            donors = np.setdiff1d(np.arange(frame.height), rows)
            if not (len(rows) and len(donors) and groups):
                break
            nearest = donors[np.maximum(np.searchsorted(donors, rows) - 1, 0)]
            chosen = nearest if attempt < len(groups) else self._rng.choice(donors, len(rows))
            frame = self._adopted(frame, condition, rows, frame[groups[attempt % len(groups)]][chosen])
        return frame

    def _donated(self, condition: Condition) -> list[list[str]]:
        """Each column alone, links last, and then all together. A unique value cannot be shared."""
        links = [[inner_name(name) for name in link.columns] for link in self._definition.foreign_keys]
        linked = {name for link in links for name in link}
        groups = [[name] for name in reversed(condition.columns) if name not in linked]
        is_apart = sum(map(len, links)) == len(linked)
        groups += [link for link in links if is_apart and not set(link).isdisjoint(condition.columns)]
        groups = [one for one in groups if self._fixed.isdisjoint(one) and not self._definition.is_unique(one[0])]
        groups += [[name for group in groups for name in group]] * (len(groups) > 1)
        return [[part for name in group for part in self._layout.parts_of(name)] for group in groups]


def _name(change: pl.Expr | pl.Series) -> str:
    return change.name if isinstance(change, pl.Series) else change.meta.output_name()


def _cast(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    try:
        if values.dtype == pl.String and dtype.is_temporal():
            values = values.str.to_datetime(strict=False)
        return values.cast(dtype, strict=False)
    except pl.exceptions.PolarsError:
        return values.clear(len(values)).cast(pl.Null).cast(dtype)
