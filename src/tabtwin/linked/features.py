"""What follows from the columns of a row as soon as they are drawn, and helps to draw the rest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.column import Values
from tabtwin.columns.grid import DAY
from tabtwin.linked.names import latest
from tabtwin.linked.past import by_label
from tabtwin.rules.kinds import derived

FARTHEST_DAY = 10**8


@dataclass(frozen=True)
class Feature:
    function: Literal["weekday", "days_to_month_end", "time_of_day", "time_since", "changed", "is_empty", "of_label"]
    column: str
    series: str = ""  # for `of_label`, what is remembered for each label of `column`

    @property
    def name(self) -> str:
        return self.series or derived(self.function, self.column)

    @property
    def is_label(self) -> bool:
        return self.function in ("weekday", "changed", "is_empty")

    def of(self, values: Values) -> Floats:
        own = values[self.column]
        if self.function == "of_label":
            return np.asarray(
                values[by_label(self.series)][np.arange(len(own)), np.nan_to_num(own, nan=-1).astype(int)]
            )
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
        days = np.nan_to_num(own // DAY).clip(-FARTHEST_DAY, FARTHEST_DAY).astype("int64").astype("datetime64[D]")
        return np.asarray(((days.astype("datetime64[M]") + 1).astype("datetime64[D]") - days).astype(float) - 1)
