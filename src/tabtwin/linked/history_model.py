"""The model of a table of histories: how many rows each person has, and the rows."""

from dataclasses import dataclass, field

from tabtwin.columns.marginal import Marginal
from tabtwin.dp.guarantee import Guarantee
from tabtwin.linked.sequence_model import SequenceModel
from tabtwin.linked.stage import Stage
from tabtwin.model.table_model import TableModel
from tabtwin.schema.spec import RowOrder


@dataclass(frozen=True, kw_only=True)
class HistoryModel:
    order: RowOrder
    lengths: Marginal
    sequences: SequenceModel
    rules: list[str]  # those across rows
    rising: list[str] = field(default_factory=list)  # identifiers that rise within a person
    remaining: Stage | None = None  # how many rows are still to come, given those so far


@dataclass(frozen=True)
class FittedTable:
    """`single` draws rows one by one. It also holds the columns, their marginals and the rules within a row."""

    single: TableModel
    histories: HistoryModel | None = None
    fingerprints: list[str] = field(default_factory=list)  # of the files that it was fitted on

    @property
    def guarantee(self) -> Guarantee | None:
        return self.single.guarantee

    @property
    def rules(self) -> list[str]:
        if self.histories is None:
            return [rule.text for rule in self.single.rules.all]
        within = [*self.single.rules.built, *self.single.rules.checked]
        return [*(rule.text for rule in within), *self.histories.rules]
