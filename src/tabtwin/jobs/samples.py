"""Which rows are asked of a model of any shape."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, whole_number
from tabtwin.linked.history_model import FittedTable
from tabtwin.linked.history_sampling import HistorySample, checked_sample
from tabtwin.linked.related.model import RelatedModel
from tabtwin.linked.related.sampling import RelatedSample
from tabtwin.model.requests import make_request, name_and_value, parse_where
from tabtwin.model.sampling import MAX_ROWS, Sample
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

    def check_for_several(self) -> None:
        if self.rows is not None:
            raise TabtwinError(
                f"Several tables are counted in people. Give {argument('people')} in place of {argument('rows')}."
            )
        if self.has_conditions:
            raise TabtwinError(f"{argument('where')} and {argument('balance')} take a model of one table.")

    def sample(self, model: AnyModel, seed: int) -> AnySample:
        if isinstance(model, RelatedModel):
            self.check_for_several()
            return RelatedSample(model, model.people if self.people is None else int(self.people), seed)
        where = parse_where(self.where_texts, model.single) if self.where_texts else self.where
        request = make_request(model.single, where, self.balance)
        return checked_sample(model, rows=self.rows, people=self.people, seed=seed, request=request)
