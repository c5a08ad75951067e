"""`estimate`: weighted means, shares and totals of a survey or its twin, with intervals that allow for the design."""

import numpy as np
import polars as pl
from scipy.special import stdtrit

from tabtwin.analysis.design import as_labels, has_label
from tabtwin.analysis.sampling_design import SamplingDesign
from tabtwin.arrays import Floats
from tabtwin.errors import TabtwinError, whole_number
from tabtwin.io.formats import as_table
from tabtwin.public_types import Data, Label, Names
from tabtwin.schema.design import with_design, with_design_columns
from tabtwin.schema.spec import Schema
from tabtwin.tables.table import ReadOptions

MOST_ESTIMATES = 5_000
LEVEL = 0.95


def estimate(
    data: Data,
    column: Label,
    *,
    weight: str | None = None,
    strata: Names | None = None,
    cluster: str | None = None,
    by: Label | None = None,
    total: bool = False,
    real_rows: int | None = None,
    reading: ReadOptions | None = None,
) -> pl.DataFrame:
    """Estimate a number's mean, or each label's share, from a survey or from its twin.

    Args:
        data: A frame, or a file's path.
        column: What is estimated. Its empty cells are left out.
        weight: As for `fit`.
        strata: As for `fit`.
        cluster: As for `fit`. Where households are the only clusters, give their key.
        by: A column for each of whose values there is an estimate.
        total: Estimate totals in place of means and shares.
        real_rows: For a twin that was fitted with no budget, the real survey's rows. The intervals then allow for the
            synthesis too, as those of `combine` do.
        reading: How to read a file.

    Returns:
        A Polars frame with a row for each estimate: `group`, `label`, `estimate`, its standard `error`, and the `low`
        and `high` ends of its 95% interval.

    Example:
        >>> survey = tabtwin.example_survey(2_000)
        >>> tabtwin.estimate(survey, "income", weight="weight", strata="stratum", cluster="psu", by="sex").shape
        (2, 6)
    """
    table = as_table(data, reading)
    if table.frame.is_empty():
        raise TabtwinError(f"{table.source} has no rows.")
    frame = table.frame.with_columns(one.without_codes(table.frame[one.name]) for one in table.layout.columns)
    design = with_design_columns(table.with_rows(frame), with_design(Schema(), weight, strata, cluster)).design
    survey = SamplingDesign.of(frame, design, np.arange(frame.height))
    cells = frame[table.layout.name_of(column)]
    groups = frame[table.layout.name_of(by)] if by is not None else pl.repeat("all", frame.height, eager=True)
    labels = [None] if cells.dtype.is_numeric() else _labels(cells)
    if len(labels) * groups.n_unique() > MOST_ESTIMATES:
        raise TabtwinError(f"That makes over {MOST_ESTIMATES:,} estimates. Use columns with fewer labels.")
    widening = 1.0 if real_rows is None else (1 + frame.height / whole_number("`real_rows`", real_rows, 1)) ** 0.5
    rows = []
    for group in _labels(groups):
        is_inside = has_label(groups, group) == 1
        for label in labels:
            own: Floats = cells.cast(pl.Float64).to_numpy() if label is None else has_label(cells, label)
            value, error, *_ = (survey.total if total else survey.mean)(np.where(is_inside, own, np.nan))
            half = stdtrit(survey.freedom, (1 + LEVEL) / 2) * error * widening
            rows.append((group, label, value, error * widening, value - half, value + half))
    schema = {"group": pl.String, "label": pl.String} | dict.fromkeys(("estimate", "error", "low", "high"), pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def _labels(cells: pl.Series) -> list[str]:
    return as_labels(cells.drop_nulls().unique().sort()).to_list()
