"""A private regression's result."""

import json
import textwrap
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from tabtwin.arrays import Floats
from tabtwin.dp.ledger import Guarantee
from tabtwin.dp.moments import BinRelease, GramRelease
from tabtwin.errors import TabtwinError, listing
from tabtwin.files import PathLike, write_text
from tabtwin.regression.design import INTERCEPT, Design
from tabtwin.regression.estimators import Estimate
from tabtwin.regression.rows import matching_rows
from tabtwin.tables.frames import from_columns, to_frame
from tabtwin.tables.reading import as_table
from tabtwin.tables.retyping import aligned
from tabtwin.tables.table import Layout, Table
from tabtwin.tables.writing import write_table
from tabtwin.wording import aligned_rows

UNIDENTIFIED_SHARE = 0.3  # of a coefficient's variance


@dataclass(frozen=True, repr=False)
class Regression:
    """Everything here, and all that is computed from it, is covered by `privacy`."""

    method: str
    missing: str
    _design: Design
    _estimate: Estimate
    _release: BinRelease | GramRelease
    _guarantee: Guarantee
    _features: Table  # with no rows: the types that `predict` reads

    def _named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self._design.names, values.tolist(), strict=True))

    def _variances(self, scaled: Floats) -> Floats:
        units = self._design.to_units
        return np.asarray(np.maximum(((units @ scaled) * units).sum(axis=1), 1e-300))

    @property
    def params(self) -> dict[str, float]:
        return self._named(self._design.to_units @ self._estimate.slopes + self._design.offset)

    @property
    def bse(self) -> dict[str, float]:
        """Standard errors, for sampling and for the privacy noise together."""
        return self._named(np.sqrt(self._variances(self._estimate.covariance)))

    @property
    def pvalues(self) -> dict[str, float]:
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
        return self._guarantee.to_dict()

    def conf_int(self, alpha: float = 0.05) -> dict[str, tuple[float, float]]:
        if not 0 < alpha < 1:
            raise TabtwinError(f"alpha must lie between 0 and 1, not {alpha!r}.")
        reach = float(stdtrit(self._estimate.freedom, 1 - alpha / 2))
        errors = self.bse
        return {
            name: (value - reach * errors[name], value + reach * errors[name]) for name, value in self.params.items()
        }

    def predict(self, data: object) -> Floats:
        """One prediction for each row of a frame or file; NaN where a feature is missing and was not imputed."""
        table = as_table(data)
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

    def synthetic(self, *, seed: int | None = None) -> Any:
        """Rows from the same release, at no more budget, on which least squares gives these coefficients.

        They have a column for each term and one for the bin, and may lie outside the bounds.
        """
        table = self._synthetic_table(seed)
        return to_frame(table.frame, table.layout)

    def write_synthetic(self, path: PathLike, *, seed: int | None = None) -> None:
        table = self._synthetic_table(seed)
        write_table(path, [table.frame], table.layout)

    def _notes(self) -> list[str]:
        notes = []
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
        return notes

    def to_dict(self) -> dict[str, Any]:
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

    def to_json(self, path: PathLike | None = None) -> str:
        text = json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n"
        if path is not None:
            write_text(path, text)
        return text

    def summary(self) -> str:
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
        title = f"Private regression of {result['target']} by {self.method}, on about {self.nobs:,} rows"
        prose = [line for text in [*result["notes"], sentence] for line in textwrap.wrap(text, 110)]
        return "\n".join([title, "", *aligned_rows(rows, 1), "", *prose, "", *ledger])

    __repr__ = summary
