"""Fitting a model with no privacy budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Ints, Rng, same
from tabtwin.columns.column import Values, build_columns, encode, within_label_bounds
from tabtwin.columns.observed import Observed
from tabtwin.columns.pooling import with_pooled_labels
from tabtwin.columns.suppression import PLACEHOLDER, Holders, Screened, screen, with_stand_ins
from tabtwin.dataset.along_links import owner_numbers
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.losses import lose
from tabtwin.model.entities import least_holders, tying_rules, with_common_labels, with_invented_entities
from tabtwin.model.invention import with_makers
from tabtwin.model.learner import Learner, RealColumns
from tabtwin.model.members.model import Members
from tabtwin.model.passable_layout import passable_layout
from tabtwin.model.plan import FitPlan
from tabtwin.model.pointers import find_pointers
from tabtwin.model.table_model import TableModel
from tabtwin.model.variables import VariableMap
from tabtwin.notations.composite.codes import CODE_SUFFIX
from tabtwin.notations.composite.ranges import RangeCell
from tabtwin.rules.selection import select_rules
from tabtwin.schema.entities import Entity, entities_of
from tabtwin.schema.people import most_rows, people_of, places_within
from tabtwin.schema.personal_labels import sex_and_age
from tabtwin.schema.profiles import Profile
from tabtwin.schema.rare_parts import person_among, without_rare_parts
from tabtwin.schema.spec import Schema
from tabtwin.tables.sampling import thinned
from tabtwin.tables.table import Layout, Table

FEW_ROWS = 50


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """A table that is ready to learn from."""

    table: Table
    whole: WholeTable
    real: RealColumns
    with_rare_labels: Values  # in which rules can be found, since a stand-in breaks them
    notes: list[str]  # of what was suppressed
    members: Members | None = None

    def described(self, model: TableModel) -> TableModel:
        """A learner's model of these rows, with all that is needed to write its twin."""
        schema = self.whole.schema
        return replace(
            model,
            layout=passable_layout(self.table.layout, self.real.columns, self.whole.table.frame),
            person=schema.person and person_among(schema.person, self.table.frame.columns),
            pointers=[] if self.members else find_pointers(self.whole.table, schema),
            members=self.members,
        )

    def suppressed(self, model: TableModel) -> list[str]:
        return self.notes + _pulled_in(self.real.observed.values, model.variables)


def prepare_rows(table: Table, whole: WholeTable, plan: FitPlan, rng: Rng) -> Prepared:
    """For rows that are drawn independently. `table` is all or part of `whole`."""
    table, people, notes = _without_excess_rows(_learnable(table), whole.schema, Learner.of(plan).min_count, rng)
    return prepare(table, whole, plan, people=people, rng=rng, notes=notes)


def prepare(
    table: Table, whole: WholeTable, plan: FitPlan, *, people: Ints | None, rng: Rng, notes: Sequence[str] = ()
) -> Prepared:
    """Take out what may not be passed on, fit the makers of invented values, and settle the rules within a row."""
    learner = Learner.of(plan)
    least = learner.min_count
    if learner.column_settings.marginal == "bootstrap":
        warn("This method draws from the real values, so the twin and the model hold real numbers and dates.")
    schema = whole.schema
    target = plan.target_in(table.layout, schema)
    table, left_out = without_rare_parts(table, people, least, needed=[target])
    schema = replace(schema, columns={name: column for name, column in schema.columns.items() if name in table.frame})
    whole = replace(whole, schema=schema)
    notes = [*notes, f"rare codes or options in {len(left_out)} column(s)"] if left_out else list(notes)
    plan.progress("Reading the columns and their rules")
    entities = entities_of(table.frame, schema, people)
    holders = _holders(table, schema, people, entities, least)
    screened = _screened(table, schema, holders, rng)
    columns = with_makers({name: one.column for name, one in screened.items()}, whole, rng)
    with_rare_labels = Observed.of({name: one.values for name, one in screened.items()}, people)
    values = {name: with_stand_ins(one, holders[name].people, rng) for name, one in screened.items()}
    choices = schema.rules
    for entity in entities:
        columns, replaced = with_invented_entities(entity, columns, with_rare_labels.with_values(values), least, rng)
        changed = {name: own for name, own in replaced.items() if own is not values[name] or name in entity.columns}
        with_rare_labels = with_rare_labels.with_values(with_rare_labels.values | changed)
        values = replaced
        choices = replace(choices, keep=[*choices.keep, *tying_rules(entity, values)])
    columns = with_common_labels(columns, values, table.frame)
    rules = select_rules(with_rare_labels, columns, choices, least=least)
    values = with_pooled_labels(columns, with_rare_labels.with_values(values), rng)
    real = RealColumns(observed=with_rare_labels.with_values(values), columns=columns, rules=rules, target=target)
    return Prepared(
        table=table,
        whole=whole,
        real=real,
        with_rare_labels=with_rare_labels.values,
        notes=notes + [one.note for one in screened.values() if one.note],
    )


def _learnable(table: Table) -> Table:
    """At most as many rows as a fit can use. Too few are refused."""
    table = thinned(table)
    if table.total_rows:
        warn(table.notes[-1])
    rows = table.frame.height
    if rows < 2:
        raise TabtwinError(f"{table.source} has {rows} row{'s' * (rows != 1)}: too few to learn from. Give more rows.")
    if rows < FEW_ROWS:
        warn(f"With only {rows} rows, the twin is rough, and may say much about each of them.")
    return table


def _without_excess_rows(table: Table, schema: Schema, least: int, rng: Rng) -> tuple[Table, Ints | None, list[str]]:
    """The rows to learn from, their people, and a note if any were left out. Nobody may set the twin's shape alone."""
    people = people_of(table.frame, schema)
    if people is None:
        return table, None, []
    most = most_rows(people, least)
    kept = places_within(people, rng) < most
    if kept.all():
        return table, people, []
    note = f"{(~kept).sum():,} row(s) were left out, so that no person has more than {most:,}"
    return table.with_rows(table.frame.filter(kept)), people[kept], [note]


def _holders(
    table: Table, schema: Schema, people: Ints | None, entities: list[Entity], least: int
) -> dict[str, Holders]:
    """In whom each column's values are counted: the entity that fixes it, or else the person."""
    frame = table.frame
    is_declared = schema.person is not None and schema.person.declared
    traits = sex_and_age(frame) if people is None and not is_declared else None
    usual = Holders(
        least=least, people=people, traits=traits, logins=schema.logins, are_read=bool(table.layout.definition)
    )
    holders = {name: replace(usual, least=1) if Profile(frame[name]).is_atlas else usual for name in schema.columns}
    for entity in entities:
        own = replace(usual, people=owner_numbers(entity.groups), traits=None)
        holders |= {name: replace(own, least=least_holders(entity, frame[name], least)) for name in entity.columns}
    return holders


def _screened(table: Table, schema: Schema, holders: dict[str, Holders], rng: Rng) -> dict[str, Screened]:
    """Each column, with what may not be passed on taken out."""
    columns = build_columns(table.frame, schema)
    screened = {}
    encoded = encode(table.frame, columns)
    for name, real in encoded.items():
        values = within_label_bounds(columns[name], encoded, columns)
        if clamped := np.count_nonzero(~same(values, real)):
            text = f"Column {name!r} has {clamped:,} value(s) outside the bounds of their label; they were clamped."
            lose("values", text, columns=[name])
        is_closed = _is_closed(table.layout, name)
        screened[name] = screen(
            columns[name], values, schema.columns[name], holders=holders[name], rng=rng, closed=is_closed
        )
    return screened


def _is_closed(layout: Layout, name: str) -> bool:
    """Whether the column can hold no placeholder."""
    column = layout.definition and layout.definition.column(name)
    if layout.definition and column:
        own = column.type
        is_checked = any(column.name in check.columns for check in layout.definition.checks)
        if own.family != "text" or own.labels or is_checked or (own.length or len(PLACEHOLDER)) < len(PLACEHOLDER):
            return True
    if any(isinstance(one.structure, RangeCell) and name in one.parts.values() for one in layout.composites):
        return True
    return layout[name].dtype.name == "Enum" or layout[name].dtype.is_nested or name.endswith(CODE_SUFFIX)


def _pulled_in(real: Values, variables: VariableMap) -> list[str]:
    names = []
    for name, column in variables.columns.items():
        marginal = variables.column_marginal(name)
        if marginal and marginal.bins:
            quantities = column.quantities(real[name])
            low, high = marginal.bins.span
            if ((quantities < low) | (quantities > high)).any():
                names.append(name)
    return [f"the most extreme values of {listing(names, 6)} were pulled in"] if names else []
