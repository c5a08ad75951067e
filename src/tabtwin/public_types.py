"""The types of the public functions' arguments and results."""

import datetime
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

import polars as pl

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame
    from distributed import Client as DaskClient
    from pandas import DataFrame, Series

    PandasFrame: TypeAlias = DataFrame
    PandasSeries: TypeAlias = Series
else:
    # These libraries are optional, and slow to import.
    DaskFrame = type("dask.dataframe.DataFrame", (), {})
    DaskClient = type("distributed.Client", (), {})
    PandasFrame = type("pandas.DataFrame", (), {})
    PandasSeries = type("pandas.Series", (), {})

Path: TypeAlias = str | os.PathLike[str]
Frame: TypeAlias = pl.DataFrame | PandasFrame
Data: TypeAlias = Path | Frame | pl.LazyFrame
LargeData: TypeAlias = Data | DaskFrame
Cluster: TypeAlias = str | DaskClient
Label: TypeAlias = Hashable  # a column's name; in pandas also a number or a tuple
SchemaSource: TypeAlias = Path | Mapping[str, Any]
PersonArgument: TypeAlias = str | int | Sequence[str | int] | bool
Tables: TypeAlias = Mapping[str, Frame | pl.LazyFrame]  # several, by name
Names: TypeAlias = str | Sequence[str]
OrderArgument: TypeAlias = str | int | bool
Value: TypeAlias = bool | int | float | str | datetime.date | datetime.time | datetime.timedelta | None
Wanted: TypeAlias = Value | tuple[Value, Value]
Where: TypeAlias = Mapping[Any, Wanted | list[Any] | set[Any] | frozenset[Any] | range]
Metric: TypeAlias = str | Callable[..., float]


class Estimator(Protocol):
    """As in scikit-learn."""

    def fit(self, features: Any, target: Any, /) -> Any: ...

    def predict(self, features: Any, /) -> Any: ...


class FittedResult(Protocol):
    """As in statsmodels."""

    @property
    def params(self) -> Any: ...

    @property
    def bse(self) -> Any: ...


AnalysisFunction: TypeAlias = Callable[[PandasFrame], FittedResult]
Analysis: TypeAlias = str | AnalysisFunction
Purpose: TypeAlias = Literal["analysis", "testing"]
