"""Which rows are asked of a model of any shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, whole_number
from tabtwin.linked.finishing import password_schemes
from tabtwin.linked.model import FittedModel
from tabtwin.linked.related.requests import people_model, without_table
from tabtwin.linked.sampling import Sample
from tabtwin.model.requests import make_request, name_and_value, parse_where
from tabtwin.model.sampling import MAX_ROWS
from tabtwin.public_types import Label, Where
from tabtwin.tables.table import Layout


@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    rows: int | None = None
    people: int | None = None
    where: Where | None = None
    where_texts: Sequence[str] = ()  # as a command line gives them
    balance: Label | None = None
    population: bool = False
    password: str | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.rows is not None:
            whole_number("The number of rows", self.rows, most=MAX_ROWS)
        if self.people is not None:
            whole_number("The number of people", self.people, most=MAX_ROWS)
        if self.password is not None and not (isinstance(self.password, str) and self.password):
            raise TabtwinError(f"{argument('dev_password')} takes a text that is not empty.")
        if self.population and self.has_conditions:
            raise TabtwinError("A population is drawn whole. Leave out the conditions, and filter its rows.")
        if self.rows is not None and self.people is not None:
            raise TabtwinError(f"Give {argument('rows')} or {argument('people')}, not both.")

    @property
    def has_conditions(self) -> bool:
        return (
            bool(self.where_texts)
            or not (self.where is None or (isinstance(self.where, Mapping) and not self.where))
            or self.balance is not None
        )

    def checked(self, layouts: Mapping[str, Layout], people: str, *, is_lone: bool, is_bare: bool) -> "SampleOptions":
        """The same, with columns named as the `people`'s table names them. Refuses any that the twin will not have."""
        if self.rows is not None and not is_lone:
            raise TabtwinError(
                f"Several tables are counted in people. Give {argument('people')} in place of {argument('rows')}."
            )

        def column(label: Any) -> Any:
            return without_table(label, people, layouts) if isinstance(label, str) and not is_bare else label

        where = self.where
        if isinstance(where, Mapping):
            where = {column(label): wanted for label, wanted in where.items()}
        asked = replace(
            self, where=where, where_texts=list(map(column, self.where_texts)), balance=column(self.balance)
        )
        asked.columns(layouts[people])
        if self.password:
            password_schemes(dict(layouts))
        return asked

    def columns(self, layout: Layout) -> list[object]:
        """Those that the conditions name."""
        names: list[object] = [name_and_value(text, layout)[0] for text in self.where_texts]
        names += self.where if isinstance(self.where, Mapping) else ()
        return names if self.balance is None else [*names, layout.name_of(self.balance)]

    def sample(self, model: FittedModel, seed: int) -> Sample:
        people = model.structure.people_table
        layouts = {name: table.layout for name, table in model.shown.items()}
        asked = self.checked(layouts, people, is_lone=model.structure.is_lone, is_bare=model.is_bare)
        request = None
        if asked.has_conditions:
            table = people_model(model, asked.columns(layouts[people]))
            where = parse_where(asked.where_texts, table) if asked.where_texts else asked.where
            request = make_request(table, where, asked.balance)
        rows, count = (None if one is None else int(one) for one in (self.rows, self.people))
        return Sample.of(
            model,
            rows=rows,
            people=count,
            seed=seed,
            request=request,
            password=self.password,
            population=self.population,
        )
