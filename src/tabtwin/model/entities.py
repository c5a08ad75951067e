"""Putting invented entities in the place of the real ones, before anything is learned.

The key becomes a label, so that any method keeps how often each entity occurs, and with which rows. The entities' own
columns are drawn by a small model of the entities, and rules then tie those to the key.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.agreement import CodedColumn, joint_groups, row_keys
from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, PresenceCodec, Values
from tabtwin.columns.filler import Pooled
from tabtwin.columns.grid import Grid
from tabtwin.columns.observed import Observed
from tabtwin.model.completion import Completion
from tabtwin.model.invention import invented_values
from tabtwin.model.learner import Learner, RealColumns
from tabtwin.model.plan import FitPlan
from tabtwin.notations.dtypes import Dtype, Scalar
from tabtwin.rules.across import number_column
from tabtwin.rules.kinds import Columns, Formula, derived, quoted
from tabtwin.rules.selection import select_rules
from tabtwin.schema.entities import Entity
from tabtwin.schema.profiles import Profile
from tabtwin.schema.spec import INVENTED, RuleChoices

METHOD = "copula"  # too simple to remember one entity
SIZE = derived("size")
LEAST_SHARED = 0.8  # of the entities, that have their strata in common with others
INVENTED_LABELS = "invented, for each of a set of entities"


def is_invented(column: Column) -> bool:
    return column.kind in INVENTED or column.reason == INVENTED_LABELS


def least_holders(entity: Entity, cells: pl.Series, least: int) -> int:
    """How many entities a value of theirs needs."""
    column = Profile(cells)
    if not (entity.is_small and column.is_text):
        return least
    return 1 if column.are_words and column.header.names_no_people else min(least, 2)


def with_invented_entities(
    entity: Entity, columns: Columns, real: Observed[Values], least: int, rng: Rng
) -> tuple[Columns, Values]:
    """The columns and the values of the same rows. An empty cell stays empty."""
    own = {name: _of_entities(real.values[name], entity) for name in entity.columns}
    drawn = _drawn(entity, {name: columns[name] for name in own if columns[name].kind not in INVENTED}, own, least, rng)
    named = [name for name in [entity.key, *own] if columns[name].kind in INVENTED]
    codes = {}
    for name, cells in _invented(entity, named, columns, real.values, drawn, rng).items():
        labels = cells.unique(maintain_order=True)
        codec = LabelCodec(Dtype.of(labels), labels.to_physical().to_list())
        columns = columns | {name: Column(name, "category", INVENTED_LABELS, codec)}
        codes[name] = codec.encode(cells)
    values = dict(real.values)
    for name, stand_ins in (drawn | codes).items():
        groups = np.where(entity.groups < 0, rng.integers(entity.count, size=real.rows), entity.groups)
        is_drawn = name in drawn and (entity.groups >= 0) & np.isnan(own[name])[groups]
        values[name] = np.where(np.isnan(values[name]) & ~is_drawn, np.nan, stand_ins[groups])
    if quantities := {name for name in drawn if columns[name].grid}:
        values |= _recomputed(real, values, columns, quantities, least)
    return columns, values


def with_common_labels(columns: Columns, values: Values, frame: pl.DataFrame) -> Columns:
    """Columns that name the same real entities, as a ticket's raiser and solver do, name the same invented ones."""
    columns = dict(columns)
    codecs = {name: one.codec for name, one in columns.items() if one.reason == INVENTED_LABELS}
    labelled = {name: codec for name, codec in codecs.items() if isinstance(codec, LabelCodec)}
    known: list[dict[Scalar, Scalar]] = []
    for name, codec in sorted(labelled.items(), key=lambda pair: -len(pair[1].labels)):
        codes, rows = np.unique(values[name], return_index=True)
        real = frame[name].gather(rows[~np.isnan(codes)]).to_list()
        if len(set(real)) != len(codec.labels):
            continue
        labels = next((one for one in known if 2 * len(one.keys() & real) > len(real)), None)
        if labels is None:
            known.append(labels := {})
        taken = set(labels.values())
        spare = [label for label in codec.labels if label not in taken][::-1]
        if len(spare) >= len(set(real) - labels.keys()):
            labels.update({value: spare.pop() for value in real if value not in labels})
            columns[name] = replace(columns[name], codec=replace(codec, labels=[labels[value] for value in real]))
    return columns


def tying_rules(entity: Entity, values: Values) -> list[str]:
    """The lookups from the key to its columns, but for those that are blank in only some of its rows."""
    count = len(np.unique(values[entity.key]))
    fixed = [name for name in entity.columns if len(np.unique(row_keys([values[entity.key], values[name]]))) == count]
    return [f"{quoted(entity.key)} -> {quoted(name)}" for name in fixed]


def _of_entities(values: Floats, entity: Entity) -> Floats:
    """A filled value of each."""
    rows = np.flatnonzero((entity.groups >= 0) & ~np.isnan(values))[::-1]
    own = np.full(entity.count, np.nan)
    own[entity.groups[rows]] = values[rows]
    return own


def _drawn(entity: Entity, columns: Columns, own: Values, least: int, rng: Rng) -> Values:
    """New values for the entities, given only how large each is and the strata that it shares with others."""
    strata = _strata({name: own[name] for name in columns}, 1 if entity.is_small else least, columns)
    names = [name for name in columns if name not in strata]
    if not names:
        return {}
    sizes = np.bincount(entity.groups[entity.groups >= 0])
    known = {SIZE: np.log(sizes).round(1)} | {name: own[name] for name in strata}
    columns = columns | {SIZE: number_column(SIZE)}
    observed = Observed.of(known | {name: own[name] for name in names})
    rules = select_rules(observed, columns, RuleChoices(), least=least, given=known)
    learner = Learner.of(FitPlan(seed=0, method=METHOD, settings={"min_count": least}))
    model = learner.learn(RealColumns(observed=observed, columns=columns, rules=replace(rules, unique=[])), rng)
    completed: Values = {name: np.empty(entity.count) for name in columns}
    Completion(model, known, model.variables.context_of_values(known), completed).fill(np.arange(entity.count), rng)
    return {name: completed[name] for name in names}


def _strata(own: Values, least: int, columns: Columns) -> list[str]:
    """The coarsest columns, for as long as most entities share all of them with others. A region singles nobody out."""
    coded = [CodedColumn.of(pl.Series(name, values)) for name, values in own.items()]
    strata: list[CodedColumn] = []
    for column in sorted(coded, key=lambda column: column.distinct):
        groups = joint_groups([*strata, column])
        is_shared = np.bincount(groups)[groups] >= max(least, 2 * bool(columns[column.name].grid))
        if is_shared.all() or (is_shared.mean() >= LEAST_SHARED and not columns[column.name].grid):
            strata.append(column)
    return [column.name for column in strata]


def _invented(
    entity: Entity, names: list[str], columns: Columns, rows: Values, drawn: Values, rng: Rng
) -> dict[str, pl.Series]:
    """One value for each entity. Its name suits its sex, and its address its name."""
    values = {name: _of_entities(rows[name], entity) for name in columns} | drawn
    values |= dict.fromkeys(names, np.zeros(entity.count))
    places: Ints = np.arange(entity.count)
    made = invented_values(columns, values, places=places, seed=int(rng.integers(2**31)), rng=rng, known=pl.DataFrame())
    codec = columns[entity.key].codec
    if isinstance(codec, PresenceCodec) and isinstance(codec.maker, Pooled):
        made[entity.key] = codec.maker.without_repeats(made[entity.key], rng)
    return {name: made[name] for name in names}


def _recomputed(real: Observed[Values], values: Values, columns: Columns, replaced: set[str], least: int) -> Values:
    """What the real rows work out from an entity's number, such as pay from a rate, follows the new number."""
    numbers = {name: column for name, column in columns.items() if column.grid}
    observed = real.with_values({name: real.values[name] for name in numbers})
    values = dict(values)
    for rule in select_rules(observed, numbers, RuleChoices(), least=least, given=replaced).built:
        if isinstance(rule, Formula) and not replaced.isdisjoint(rule.inputs):
            grid = columns[rule.column].grid
            assert grid
            computed = Grid(grid.decimals).snap(rule.compute(values, columns))
            values[rule.column] = np.where(np.isnan(computed + values[rule.column]), values[rule.column], computed)
            replaced = {*replaced, rule.column}
    return values
