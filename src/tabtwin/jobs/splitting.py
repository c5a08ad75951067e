"""Setting real rows aside before a fit, so that the twin can be audited."""

import functools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from tabtwin.analysis.running import check_columns, fit_real
from tabtwin.arguments import argument, is_command_line
from tabtwin.auditing.own_view import numbered_people
from tabtwin.dp.curator import PrivateTable
from tabtwin.dp.owner import Miss, OwnersPeople, OwnersView
from tabtwin.dp.people import PrivatePeople
from tabtwin.errors import TabtwinError, TabtwinWarning
from tabtwin.linked.history_fitting import fit_rows_or_histories
from tabtwin.linked.history_model import FittedTable
from tabtwin.linked.private.fitting import fit_private_histories, fit_private_related, related_schema
from tabtwin.linked.related.model import RelatedModel
from tabtwin.model.plan import FitPlan
from tabtwin.model.private_fitting import fit_with_budget
from tabtwin.model.table_model import TableModel
from tabtwin.model.whole_table import WholeTable
from tabtwin.public_types import Analysis
from tabtwin.schema.people import people_of
from tabtwin.schema.related.declared_families import HISTORY, names_a_person
from tabtwin.schema.related.resolving import Related, resolve_related
from tabtwin.schema.spec import Schema
from tabtwin.tables.table import ReadOptions, Table

SPLIT_STREAM = 2**41  # keeps the split's random numbers apart from the fit's, which has the same seed


class Split(Protocol):
    @property
    def train(self) -> Table: ...

    @property
    def holdout(self) -> Table: ...

    @property
    def schema(self) -> Schema: ...

    def fit(self, plan: FitPlan) -> FittedTable:
        """A model of the training rows, whose default sample is as large as the whole table."""
        ...

    def misses(self, model: TableModel) -> list[Miss]:
        """The real cells that a private model's domain does not cover."""
        ...

    def check(self, analysis: Analysis) -> None:
        """Refuse, before the fit, an analysis that cannot be run."""
        ...


def check_share(holdout_share: float) -> None:
    if not 0 < holdout_share < 1:
        mend = f" To hold nothing out, use {argument('audit', False)}." if is_command_line() else ""
        raise TabtwinError(f"{argument('holdout_share')} must lie between 0 and 1, not {holdout_share}.{mend}")


def split_table(
    data: object, plan: FitPlan, reading: ReadOptions, holdout_share: float, analyses: Sequence[Analysis] = ()
) -> Split:
    check_share(holdout_share)
    split: Split
    if plan.budget and names_a_person(plan.schema):
        people = PrivatePeople.of_history(data, plan.declared, reading, domain_from_data=plan.domain_from_data)
        split = SplitByCoin.of_people(people, plan.schema, holdout_share, reading)
    elif plan.budget:
        table = PrivateTable.open(data, plan.declared, reading, domain_from_data=plan.domain_from_data)
        split = SplitByCoin.of_rows(table, holdout_share, reading)
    else:
        split = SplitByPeople.of(WholeTable.read(data, plan.declared, reading), holdout_share, plan.seed)
    for analysis in analyses:
        split.check(analysis)
    return split


@dataclass(frozen=True)
class SplitByPeople:
    """A person's rows stay together, or the holdout would hold people whom the generator saw."""

    train: Table
    holdout: Table
    whole: WholeTable

    @classmethod
    def of(cls, whole: WholeTable, holdout_share: float, seed: int) -> "SplitByPeople":
        table = whole.learnable
        people = people_of(table.frame, whole.schema)
        count = table.frame.height if people is None else people.max() + 1
        if count < 3:
            unit = "row(s)" if people is None else "people"
            mend = "Give more rows" if people is None else f"Give more, or {argument('person', False)}"
            raise TabtwinError(f"{table.source} has {count} {unit}: too few to learn from. {mend}.")
        order = np.random.default_rng([seed, SPLIT_STREAM]).permutation(count)
        is_held = order < np.clip(round(holdout_share * count), 1, count - 2)
        held_rows = pl.Series(is_held if people is None else is_held[people])
        return cls(
            table.with_rows(table.frame.filter(~held_rows)), table.with_rows(table.frame.filter(held_rows)), whole
        )

    @property
    def schema(self) -> Schema:
        return self.whole.schema

    def fit(self, plan: FitPlan) -> FittedTable:
        return fit_rows_or_histories(self.train, self.whole, plan)

    def misses(self, model: TableModel) -> list[Miss]:
        return []

    def check(self, analysis: Analysis) -> None:
        people = numbered_people(self.train.frame, self.schema)
        fit_real(analysis, self.train.frame, people, self.schema)


@dataclass(frozen=True, kw_only=True)
class SplitByCoin:
    """Under a budget the rows stay in `dp`, until the audit asks the owner's view for them."""

    schema: Schema
    fit_private: Callable[[FitPlan], FittedTable]  # on the training rows
    view: Callable[[], OwnersView]
    notes: Callable[[], list[str]] = list
    holdout_share: float
    reading: ReadOptions

    @classmethod
    def of_rows(cls, table: PrivateTable, holdout_share: float, reading: ReadOptions) -> "SplitByCoin":
        train, owner = table.split(holdout_share)
        return cls(
            schema=train.schema,
            fit_private=lambda plan: FittedTable(fit_with_budget(train, plan)),
            view=lambda: owner,
            holdout_share=holdout_share,
            reading=reading,
        )

    @classmethod
    def of_people(
        cls, people: PrivatePeople, declared: Schema, holdout_share: float, reading: ReadOptions
    ) -> "SplitByCoin":
        """With one coin for each person. The audit also sees the rows past the cap."""
        train, owner = people.split(holdout_share)
        return cls(
            schema=replace(train.schemas[HISTORY], person=declared.person, order=declared.order),
            fit_private=lambda plan: fit_private_histories(train, plan),
            view=owner.history,
            notes=owner.notes,
            holdout_share=holdout_share,
            reading=reading,
        )

    @functools.cached_property
    def _owner(self) -> OwnersView:
        return self.view()

    @functools.cached_property
    def train(self) -> Table:
        table = self._owner.train()
        return replace(table, notes=(*table.notes, *self.notes()))

    @functools.cached_property
    def holdout(self) -> Table:
        return self._owner.holdout()

    def fit(self, plan: FitPlan) -> FittedTable:
        if plan.budget is None:  # a comparison may have methods of both kinds
            return fit_rows_or_histories(self.train, WholeTable(table=self._owner.whole(), schema=self.schema), plan)
        fitted = self.fit_private(plan)
        return replace(fitted, single=replace(fitted.single, rows=round(fitted.single.rows / (1 - self.holdout_share))))

    def misses(self, model: TableModel) -> list[Miss]:
        return self._owner.misses(model.columns, list(self.reading.na)) if model.guarantee else []

    def check(self, analysis: Analysis) -> None:
        check_columns(analysis, self.schema)


@dataclass(frozen=True)
class TablesByCoin:
    """The same for related tables."""

    private_train: PrivatePeople
    owner: OwnersPeople
    holdout_share: float

    def fit(self, plan: FitPlan) -> RelatedModel:
        return fit_private_related(self.private_train, plan).scaled(1 / (1 - self.holdout_share))

    def real(self) -> tuple[Related, Related, Related]:
        """All people, those of the fit, and the others. A broken link causes no message."""
        declared = related_schema(self.private_train, self.private_train.schemas)
        with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
            whole = resolve_related(self.owner.tables(), declared)
        person = whole.structure.person
        is_held = self.owner.is_held(whole.tables[person])
        return whole, whole.only({person: ~is_held}), whole.only({person: is_held})

    def misses(self, model: RelatedModel, reading: ReadOptions) -> dict[str, list[Miss]]:
        return {
            name: self.owner.misses(name, member.model.table.columns, list(reading.na))
            for name, member in model.members.items()
            if member.model and name in self.private_train.schemas
        }
