"""A private regression's result."""

import json
import textwrap
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from tabtwin.arrays import Floats
from tabtwin.claims import Sources, write_text
from tabtwin.columns.codecs import LabelCodec
from tabtwin.dp.guarantee import Guarantee
from tabtwin.dp.moments import BinRelease, GramRelease
from tabtwin.errors import TabtwinError, listing
from tabtwin.io.formats import as_table, write_table
from tabtwin.public_types import Data, Frame, Path
from tabtwin.regression.design import INTERCEPT, ScaledDesign
from tabtwin.regression.estimators import CoefficientEstimate
from tabtwin.regression.rows import matching_rows
from tabtwin.tables.frames import from_columns, to_frame
from tabtwin.tables.output import Output
from tabtwin.tables.retyping import aligned
from tabtwin.tables.splitting import split_like
from tabtwin.tables.table import Layout, Table
from tabtwin.wording import aligned_rows

UNIDENTIFIED_SHARE = 0.3  # of a coefficient's variance
FEW_ROWS = 50


@dataclass(frozen=True, repr=False)
class Regression:
    """A private regression. Get one from `regress`. All that it gives is covered by `privacy`.

    Example:
        >>> real = tabtwin.example_table(5_000)
        >>> bounds = {"age": (18, 100), "systolic": (80, 200)}
        >>> fit = tabtwin.regress(real, target="systolic", features=["age"], mu=1, bounds=bounds)
        >>> list(fit.params)
        ['intercept', 'age']
    """

    method: str
    missing: str
    _design: ScaledDesign
    _estimate: CoefficientEstimate
    _release: BinRelease | GramRelease
    _guarantee: Guarantee
    _features: Table  # with no rows: the types that `predict` reads
    _sources: Sources = ()

    def _named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self._design.names, values.tolist(), strict=True))

    def _variances(self, scaled: Floats) -> Floats:
        units = self._design.to_units
        return np.asarray(np.maximum(((units @ scaled) * units).sum(axis=1), 1e-300))

    @property
    def params(self) -> dict[str, float]:
        """The coefficients, by term."""
        return self._named(self._design.to_units @ self._estimate.slopes + self._design.offset)

    @property
    def bse(self) -> dict[str, float]:
        """Standard errors, for sampling and for the privacy noise together."""
        return self._named(np.sqrt(self._variances(self._estimate.covariance)))

    @property
    def pvalues(self) -> dict[str, float]:
        """Two-sided, for a coefficient of zero."""
        errors = self.bse
        return {
            name: float(2 * stdtr(self._estimate.freedom, -abs(value) / errors[name]))
            for name, value in self.params.items()
        }

    @property
    def nobs(self) -> int:
        """A noisy count of the rows used."""
        return round(self._estimate.rows)

    @property
    def not_identified(self) -> list[str]:
        """The coefficients that the noise, or collinearity, hides. They are shrunk, and their intervals are wide."""
        hidden = self._variances(self._estimate.hidden) / self._variances(self._estimate.covariance)
        return [name for name, share in self._named(hidden).items() if share > UNIDENTIFIED_SHARE]

    @property
    def privacy(self) -> dict[str, Any]:
        """The budget, the guarantee and the ledger."""
        return self._guarantee.to_dict()

    def conf_int(self, alpha: float = 0.05) -> dict[str, tuple[float, float]]:
        """Give each coefficient an interval that allows for the noise.

        Args:
            alpha: The chance that an interval misses.

        Returns:
            The low and the high end, by term.

        Example:
            >>> low, high = fit.conf_int()["age"]
            >>> low < fit.params["age"] < high
            True
        """
        if not 0 < alpha < 1:
            raise TabtwinError(f"alpha must lie between 0 and 1, not {alpha!r}.")
        reach = float(stdtrit(self._estimate.freedom, 1 - alpha / 2))
        errors = self.bse
        return {
            name: (value - reach * errors[name], value + reach * errors[name]) for name, value in self.params.items()
        }

    def predict(self, data: Data) -> Floats:
        """Predict the target.

        Args:
            data: A frame or a file with the features.

        Returns:
            One number for each row; NaN where a feature is missing and was not imputed.

        Example:
            >>> fit.predict(real[:3]).shape
            (3,)
        """
        table = split_like(as_table(data), self._features.layout.composites)
        for name in self._features.frame.columns:
            table.layout.name_of(name)
        frame = aligned(table, self._features)
        rows = []
        for field in self._design.fields[:-1]:
            values = field.column.codec.encode(frame[field.column.name])
            values = np.where(field.is_label & (values < 0), np.nan, values)
            rows.append(field.scaled(values if self.missing == "keep" else field.column.quantities(values)))
        scaled = np.array([*rows, np.zeros(frame.height)])
        return np.where(np.isnan(scaled).any(axis=0), np.nan, self._design.predict(self._estimate.slopes, scaled))

    def _synthetic_table(self, seed: int | None) -> Table:
        design = self._design
        goal = self._design.fields[-1]
        bins, z = matching_rows(self._release, design, self._estimate, np.random.default_rng(seed))
        terms = np.linalg.solve(design.to_units.T, goal.half * design.matrix.T @ z)
        columns = {name: values for name, values in zip(design.names, terms, strict=True) if name != INTERCEPT}
        columns[goal.column.name] = goal.middle + goal.half * z[-1]
        label = "bin"
        while label in columns:
            label = "_" + label
        table = from_columns([*map(pl.Series, columns, columns.values()), pl.Series(label, bins)], parse=False)
        dialect = replace(self._features.layout.dialect, header=True, empty_last_columns=0)
        return replace(table, layout=Layout(table.layout.columns, self._features.layout.library, dialect))

    def synthetic(self, *, seed: int | None = None) -> Frame:
        """Make rows from the same release, at no more budget, on which least squares gives these coefficients.

        Args:
            seed: The same seed gives the same rows.

        Returns:
            A column for each term, the target and the bin. Values may lie outside the bounds.

        Example:
            >>> fit.synthetic(seed=0).columns
            ['age', 'systolic', 'bin']
        """
        table = self._synthetic_table(seed)
        return to_frame(table.frame, table.layout)

    def write_synthetic(
        self, path: Path, *, seed: int | None = None, table: str | None = None, replace: bool = False
    ) -> None:
        """Write the rows of `synthetic` to a file or a database.

        Args:
            path: Its extension gives the format.
            seed: The same seed gives the same rows.
            table: In a database, the table's name.
            replace: In a database, delete the rows that it has.

        Example:
            >>> fit.write_synthetic("rows.csv")
        """
        rows = self._synthetic_table(seed)
        write_table(Output.of(path, table=table, replace=replace), [rows.frame], rows.layout, self._sources)

    def _notes(self) -> list[str]:
        notes = []
        target = self._design.fields[-1]
        if target.is_label and isinstance(codec := target.column.codec, LabelCodec) and codec.labels:
            one = f"{target.column.name} = {codec.show(min(1, len(codec.labels) - 1))}"
            notes.append(
                f"This is a linear probability model: {one} counts as 1, and a coefficient is a change in its chance. "
                "It is no logistic regression."
            )
        if hidden := self.not_identified:
            notes.append(
                f"Not identified: {listing(hidden)}. Noise or collinearity hides them, so the fit is shrunk towards "
                f"{'the mean' if self._design.intercept else 'zero'} and their intervals are wide. "
                "Use fewer features, tighter bounds or a larger budget."
            )
        if any(entry.step.startswith("bounds") for entry in self._guarantee.ledger):
            notes.append(
                "Some bounds were found privately, and values past them were clamped. Public bounds cost nothing."
            )
        if any(field.sd != 1 for field in self._design.fields):
            notes.append(
                "The numeric features were standardised, so their coefficients are for one standard deviation."
            )
        if self.not_identified and self.nobs < FEW_ROWS:
            notes.append(
                "A noisy count finds next to no rows. If there are more, their cells could not be read by the schema: "
                "check the decimal mark, and each column's `format`."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain data.

        Returns:
            What the JSON holds.

        Example:
            >>> fit.to_dict()["privacy"]["mu"]
            1.0
        """
        errors = self.bse
        intervals = self.conf_int()
        hidden = self.not_identified
        return {
            "method": self.method,
            "target": self._design.fields[-1].column.name,
            "rows": self.nobs,
            "missing": self.missing,
            "coefficients": {
                name: {
                    "estimate": value,
                    "se": errors[name],
                    "low": intervals[name][0],
                    "high": intervals[name][1],
                    "identified": name not in hidden,
                }
                for name, value in self.params.items()
            },
            "standardized": {
                one.column.name: {"mean": one.mean, "sd": one.sd} for one in self._design.fields if one.sd != 1
            },
            "notes": self._notes(),
            "privacy": self.privacy,
        }

    def to_json(self, path: Path | None = None) -> str:
        """Give the result as JSON.

        Args:
            path: A file to write it to as well.

        Returns:
            The JSON text.

        Example:
            >>> fit.to_json("fit.json").startswith("{")
            True
        """
        text = json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n"
        if path is not None:
            write_text(path, text, self._sources)
        return text

    def summary(self) -> str:
        """Give the result as text.

        Returns:
            A table of the coefficients, then the guarantee and the ledger.

        Example:
            >>> fit.summary().startswith("Private regression of systolic")
            True
        """
        result = self.to_dict()
        chances = self.pvalues
        rows = [["", "coef", "std err", "P>|t|", "[0.025", "0.975]", ""]]
        for name, one in result["coefficients"].items():
            estimate, error, low, high = (f"{one[key]:.4g}" for key in ("estimate", "se", "low", "high"))
            rows.append(
                [
                    name,
                    estimate,
                    error,
                    f"{chances[name]:.3f}",
                    low,
                    high,
                    "" if one["identified"] else "not identified",
                ]
            )
        sentence, *ledger = self._guarantee.lines()
        unit = "people, one row of each" if self._guarantee.person else "rows"
        title = f"Private regression of {result['target']} by {self.method}, on about {self.nobs:,} {unit}"
        prose = [line for text in [*result["notes"], sentence] for line in textwrap.wrap(text, 110)]
        return "\n".join([title, "", *aligned_rows(rows, 1), "", *prose, "", *ledger])

    __repr__ = summary
