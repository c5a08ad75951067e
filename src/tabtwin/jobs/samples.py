"""Which rows are asked of a model of any shape."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, whole_number
from tabtwin.linked.history_model import FittedTable
from tabtwin.linked.history_sampling import HistorySample, checked_sample
from tabtwin.linked.related.model import RelatedModel
from tabtwin.linked.related.requests import filled_columns, people_model, without_table
from tabtwin.linked.related.sampling import RelatedSample
from tabtwin.model.requests import Request, make_request, name_and_value, parse_where
from tabtwin.model.sampling import MAX_ROWS, Sample
from tabtwin.model.table_model import TableModel
from tabtwin.public_types import Label, Where
from tabtwin.tables.table import Layout

AnyModel = FittedTable | RelatedModel
AnySample = Sample | HistorySample | RelatedSample


@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    rows: int | None = None
    people: int | None = None
    where: Where | None = None
    where_texts: Sequence[str] = ()  # as a command line gives them
    balance: Label | None = None

    def __post_init__(self) -> None:
        if self.rows is not None:
            whole_number("The number of rows", self.rows, most=MAX_ROWS)
        if self.people is not None:
            whole_number("The number of people", self.people, most=MAX_ROWS)
        if self.rows is not None and self.people is not None:
            raise TabtwinError(f"Give {argument('rows')} or {argument('people')}, not both.")

    @property
    def has_conditions(self) -> bool:
        return bool(self.where_texts) or (self.where is not None and len(self.where) > 0) or self.balance is not None

    def check(self, layout: Layout) -> None:
        """Refuse conditions on columns that the twin will not have."""
        for text in self.where_texts:
            name_and_value(text, layout)
        if self.balance is not None:
            layout.name_of(self.balance)

    def on_people(self, person: str, tables: Collection[str]) -> "SampleOptions":
        """For several tables: the same, with columns named as the people's table names them."""
        if self.rows is not None:
            raise TabtwinError(
                f"Several tables are counted in people. Give {argument('people')} in place of {argument('rows')}."
            )

        def column(label: Any) -> Any:
            return without_table(label, person, tables) if isinstance(label, str) else label

        where = self.where
        if isinstance(where, Mapping):
            where = {column(label): wanted for label, wanted in where.items()}
        return replace(self, where=where, where_texts=list(map(column, self.where_texts)), balance=column(self.balance))

    def sample(self, model: AnyModel, seed: int) -> AnySample:
        if isinstance(model, FittedTable):
            request = self.request(model.single)
            return checked_sample(model, rows=self.rows, people=self.people, seed=seed, request=request)
        people = model.people if self.people is None else int(self.people)
        table = people_model(model) if self.has_conditions else None
        asked = self.on_people(model.structure.person, model.shown)
        if table is None:
            return RelatedSample(model, people, seed)
        layout = model.members[model.structure.person].layout
        named: list[Any] = [name_and_value(text, layout)[0] for text in asked.where_texts]
        named += [*(asked.where if isinstance(asked.where, Mapping) else ()), asked.balance]
        if filled := sorted(filled_columns(model).intersection(named)):
            raise TabtwinError(f"{filled[0]!r} is filled from other tables, so it takes no condition.")
        return RelatedSample(model, people, seed, asked.request(table))

    def request(self, model: TableModel) -> Request:
        where = parse_where(self.where_texts, model) if self.where_texts else self.where
        return make_request(model, where, self.balance)
