"""`combine`: intervals from twins that allow for the synthesis (Raab, Nowok and Dibben, 2016)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from tabtwin.analysis.clustering import by_person
from tabtwin.arrays import Floats
from tabtwin.errors import TabtwinError, listing, whole_number
from tabtwin.public_types import FittedResult, PandasFrame, PandasSeries, PersonArgument
from tabtwin.wording import aligned_rows


class Combined:
    """Estimates from one or more twins, with intervals for the population's values. Get one from `combine`.

    Example:
        >>> from statsmodels.formula.api import ols
        >>> model = tabtwin.fit(tabtwin.example_table(800).to_pandas(), seed=0)
        >>> fits = [ols("systolic ~ age", model.sample(seed=seed)).fit() for seed in range(3)]
        >>> combined = tabtwin.combine(fits, real_rows=800)
        >>> list(combined.params.index)
        ['Intercept', 'age']
    """

    def __init__(self, names: list[str], values: Floats, errors: Floats) -> None:
        self._names = names
        self._values = values
        self._errors = errors

    @property
    def params(self) -> PandasSeries:
        """The mean of the twins' estimates, by term."""
        import pandas as pd

        return pd.Series(self._values, self._names)

    @property
    def bse(self) -> PandasSeries:
        """Standard errors, for the sampling of the real rows and of the twins together."""
        import pandas as pd

        return pd.Series(self._errors, self._names)

    def conf_int(self, alpha: float = 0.05) -> PandasFrame:
        """Give intervals as statsmodels does.

        Args:
            alpha: One less the level.

        Returns:
            A row for each term, with the ends in the columns 0 and 1.

        Example:
            >>> combined.conf_int().shape
            (2, 2)
        """
        import pandas as pd

        if not 0 < alpha < 1:
            raise TabtwinError(f"`alpha` must lie between 0 and 1, not {alpha}.")
        half = ndtri(1 - alpha / 2) * self._errors
        return pd.DataFrame({0: self._values - half, 1: self._values + half}, self._names)

    def __repr__(self) -> str:
        figures = np.column_stack([self._values, self._errors, self.conf_int()])
        rows = [[name, *(f"{one:.4g}" for one in row)] for name, row in zip(self._names, figures, strict=True)]
        return "\n".join(aligned_rows([["", "coef", "std err", "[0.025", "0.975]"], *rows], 1))


def combine(
    results: Sequence[FittedResult],
    *,
    real_rows: int,
    twin_rows: int | None = None,
    person: PersonArgument | None = None,
) -> Combined:
    """Combine one analysis of several twins from the same model, which was fitted with no privacy budget.

    Args:
        results: statsmodels results, each fitted on one twin. One will do, and more give narrower intervals.
        real_rows: How many real rows the model was fitted on.
        twin_rows: How many rows each twin has. By default, as many as each analysis was given; so state it if you
            analysed only a part of each twin.
        person: The column or columns that tell people apart; False says that each row is one. By default they are
            sought in the frame that a formula was given. The errors are then clustered by person, unless the model
            has groups of its own.

    Returns:
        The estimates, with standard errors and intervals.

    Example:
        >>> from statsmodels.formula.api import ols
        >>> twin = tabtwin.fit(tabtwin.example_table(800).to_pandas(), seed=0).sample(8_000, seed=0)
        >>> fit = ols("systolic ~ age", twin).fit()
        >>> round(float(tabtwin.combine([fit], real_rows=800).bse["age"] / fit.bse["age"]), 2)
        3.32
    """
    results = [results] if hasattr(results, "params") else list(results)  # type: ignore[list-item]
    if not results:
        raise TabtwinError("`results` is empty. Give a fitted statsmodels result for each twin.")
    for name, rows in (("real_rows", real_rows), ("twin_rows", 1 if twin_rows is None else twin_rows)):
        if not whole_number(f"`{name}`", rows):
            raise TabtwinError(f"`{name}` must be at least 1.")
    estimates = [by_person(result, person) for result in results]
    names = list(estimates[0])
    if differing := sorted({name for own in estimates for name in own.keys() ^ set(names)}):
        raise TabtwinError(
            f"Not every result has the terms {listing(differing, 4)}. "
            "Fit the same model to each twin, and draw more rows if one lacks a label."
        )
    values, errors = np.transpose([[own[name] for name in names] for own in estimates], (2, 0, 1))
    sizes = np.array([[twin_rows or _given_rows(result)] for result in results])
    # A twin's variance, scaled to the real table's size, stands for the real rows' own. The twins add theirs.
    variances = (np.square(errors) * (sizes / real_rows + 1 / len(results))).mean(axis=0)
    return Combined(names, values.mean(axis=0), np.sqrt(variances))


def _given_rows(result: Any) -> int:
    """With those that statsmodels left out for a missing value, since the real table has as many."""
    data = getattr(getattr(result, "model", None), "data", None)
    if data is None:
        raise TabtwinError("A result does not say how many rows it was given. Give `twin_rows`.")
    if getattr(data, "frame", None) is not None:
        return len(data.frame)
    return len(data.endog) + len(getattr(data, "missing_row_idx", ()))
