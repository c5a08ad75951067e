"""What follows from the columns of a row as soon as they are drawn, and helps to draw the rest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.grid import DAY
from tabtwin.linked.events.months import days_to_month_end, month_of_year
from tabtwin.linked.names import ROWS_LEFT, latest
from tabtwin.rules.kinds import derived

FARTHEST_DAY = 10**8


@dataclass(frozen=True)
class Feature:
    function: Literal[
        "weekday",
        "month",
        "days_to_month_end",
        "time_of_day",
        "time_since",
        "changed",
        "is_empty",
        "towards",
        "of_label",
    ]
    column: str
    series: str = ""  # for `towards`, the goal; for `of_label`, what `Past` recalls of a row's label

    @property
    def name(self) -> str:
        return self.series if self.function == "of_label" else derived(self.function, self.column)

    @property
    def is_label(self) -> bool:
        return self.function in ("weekday", "month", "changed", "is_empty")

    def of(self, values: Values) -> Floats:
        own = values[self.column]
        if self.function == "towards":
            return (values[self.series] - own) / (values[ROWS_LEFT] + 1)
        if self.function == "changed":
            return (np.abs(own - values[latest(self.column)]) > 0).astype(float)
        if self.function == "time_since":
            return own - values[latest(self.column)]
        if self.function == "is_empty":
            return np.isnan(own).astype(float)
        if self.function == "weekday":
            return own // DAY % 7
        if self.function == "time_of_day":
            return own % DAY
        days = np.nan_to_num(own // DAY).clip(-FARTHEST_DAY, FARTHEST_DAY)
        return (month_of_year(days) if self.function == "month" else days_to_month_end(days)) + own * 0


def calendar_features(name: str, time: Column) -> list[Feature]:
    """Of values that the column of the `time` could have."""
    codec = time.codec
    if not (isinstance(codec, TimeCodec) and codec.has_days):
        return []
    features = [Feature("weekday", name), Feature("days_to_month_end", name)] * (codec.grid.width <= DAY)
    return [*features, Feature("month", name), *[Feature("time_of_day", name)] * (codec.grid.width < DAY)]
