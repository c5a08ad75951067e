"""Setting real rows aside before a fit, so that the twin can be audited."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.columns.column import people_of
from tabtwin.dp.source import PrivateTable
from tabtwin.errors import TabtwinError
from tabtwin.model.blueprint import Blueprint
from tabtwin.model.entry import FitPlan
from tabtwin.schema.resolve import resolve
from tabtwin.schema.spec import Schema
from tabtwin.tables.sampling import read_bounded, thinned
from tabtwin.tables.table import ReadOptions, Table


@dataclass(frozen=True)
class Split:
    train: Table
    holdout: Table
    schema: Schema
    everyone: Table
    share: float
    private: PrivateTable | None = None

    @classmethod
    def of(cls, data: object, plan: FitPlan, reading: ReadOptions, share: float) -> "Split":
        if not 0 < share < 1:
            raise TabtwinError(
                f"--holdout-share must lie between 0 and 1, not {share}. To hold nothing out, use --no-audit."
            )
        if plan.budget:
            return cls._by_coin(plan.open_private(data, reading), share)
        everyone, schema = resolve(read_bounded(data, reading)[0], plan.schema)
        table = thinned(everyone)
        if table.frame.height < 3:
            raise TabtwinError(
                f"{table.source} has {table.frame.height} row(s): too few to learn from. Give more rows."
            )
        # A person's rows stay together, or the holdout would hold people whom the generator saw.
        people = (people_of(table.frame, schema) or ("", np.arange(table.frame.height)))[1]
        lots = np.random.default_rng([plan.seed, 2**41]).permutation(people.max() + 1)[people]
        held = pl.Series(lots < np.sort(lots)[int(np.clip(round(share * len(lots)), 1, len(lots) - 2))])
        train, holdout = (table.with_rows(table.frame.filter(rows)) for rows in (~held, held))
        return cls(train, holdout, schema, everyone, share)

    @classmethod
    def _by_coin(cls, source: PrivateTable, share: float) -> "Split":
        """Each row tosses its own secret coin, so neighbouring tables give neighbouring training rows."""
        whole = source.table.with_rows(pl.concat(source.map(lambda part: part)))
        held = pl.Series(np.random.default_rng().random(whole.frame.height) < share, dtype=pl.Boolean)
        train, holdout = (whole.with_rows(whole.frame.filter(rows)) for rows in (~held, held))
        return cls(train, holdout, source.schema, whole, share, source.in_memory(train.frame))

    def fit(self, plan: FitPlan) -> Blueprint:
        """A model of the training rows, whose default sample is as large as the whole table."""
        if self.private and plan.budget:
            blueprint = plan.fit_private(self.private)
            return replace(blueprint, rows=round(blueprint.rows / (1 - self.share)))
        blueprint = plan.fit_open(self.train, self.schema, self.everyone)
        return replace(blueprint, rows=self.everyone.total_rows or self.everyone.frame.height)
