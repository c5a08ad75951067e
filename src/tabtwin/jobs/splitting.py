"""Setting real rows aside before a fit, so that the twin can be audited."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.dp.source import PrivateTable
from tabtwin.errors import TabtwinError
from tabtwin.model.blueprint import Blueprint
from tabtwin.model.entry import FitPlan
from tabtwin.model.invention import Everyone
from tabtwin.schema.people import people_of
from tabtwin.schema.spec import Schema
from tabtwin.tables.sampling import thinned
from tabtwin.tables.table import ReadOptions, Table


@dataclass(frozen=True)
class Split:
    train: Table
    holdout: Table
    schema: Schema
    everyone: Everyone
    share: float
    private: PrivateTable | None = None  # the training rows, under a budget
    source: PrivateTable | None = None  # all the rows, as they were before they were typed

    @classmethod
    def of(cls, data: object, plan: FitPlan, reading: ReadOptions, share: float) -> "Split":
        if not 0 < share < 1:
            raise TabtwinError(
                f"--holdout-share must lie between 0 and 1, not {share}. To hold nothing out, use --no-audit."
            )
        if plan.budget:
            return cls._by_coin(plan.open_private(data, reading), reading, share)
        everyone, schema = Everyone.read(data, plan.schema, reading)
        table = thinned(everyone.table)
        people = people_of(table.frame, schema)
        count = table.frame.height if people is None else people.max() + 1
        if count < 3:
            unit, mend = ("row(s)", "Give more rows") if people is None else ("people", "Give more, or --no-person")
            raise TabtwinError(f"{table.source} has {count} {unit}: too few to learn from. {mend}.")
        # A person's rows stay together, or the holdout would hold people whom the generator saw.
        lots = np.random.default_rng([plan.seed, 2**41]).permutation(count)
        is_held = lots < np.clip(round(share * count), 1, count - 2)
        held = pl.Series(is_held if people is None else is_held[people])
        train, holdout = (table.with_rows(table.frame.filter(rows)) for rows in (~held, held))
        return cls(train, holdout, schema, everyone, share)

    @classmethod
    def _by_coin(cls, source: PrivateTable, reading: ReadOptions, share: float) -> "Split":
        """Each row tosses its own secret coin, so neighbouring tables give neighbouring training rows."""
        whole = source.for_the_owner()
        held = pl.Series(np.random.default_rng().random(whole.frame.height) < share, dtype=pl.Boolean)
        train, holdout = (whole.with_rows(whole.frame.filter(rows)) for rows in (~held, held))
        private = source.in_memory(train.frame[list(source.schema.columns)])
        return cls(train, holdout, source.schema, Everyone(whole, na=reading.na), share, private, source)

    def fit(self, plan: FitPlan) -> Blueprint:
        """A model of the training rows, whose default sample is as large as the whole table."""
        if self.private and plan.budget:
            blueprint = plan.fit_private(self.private)
            return replace(blueprint, rows=round(blueprint.rows / (1 - self.share)))
        blueprint = plan.fit_open(self.train, self.schema, self.everyone)
        return replace(blueprint, rows=self.everyone.table.total_rows or self.everyone.table.frame.height)
