import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing.parametric import dataframes
from support import fit, twin

import tabtwin


def every_pandas_dtype(rows=200):
    rng = np.random.default_rng(0)
    gaps = rng.random(rows) < 0.2
    moments = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 365 * 24, rows), "h")
    return pd.DataFrame(
        {
            "visits": pd.Series(rng.integers(0, 13, rows), dtype="Int64").mask(gaps),
            "grade": pd.Series(rng.integers(1, 4, rows), dtype="Int8").mask(gaps),
            "dose": pd.Series(rng.random(rows), dtype="Float32"),
            "single": rng.random(rows).astype(np.float32),
            "n": rng.integers(0, 256, rows).astype(np.uint8),
            "flag": rng.random(rows) < 0.3,
            "maybe": pd.Series(rng.random(rows) < 0.5, dtype="boolean").mask(gaps),
            "loose": pd.Series(
                [None if gap else bool(bit) for gap, bit in zip(gaps, rng.integers(2, size=rows), strict=True)],
                dtype=object,
            ),
            "level": pd.Categorical(rng.choice(["lo", "hi"], rows), ["lo", "mid", "hi"], ordered=True),
            "code": pd.Categorical(rng.integers(4, size=rows)),
            "word": rng.choice(["a", "b"], rows),
            "money": [decimal.Decimal(int(cents)) / 100 for cents in rng.integers(1, 10**5, rows)],
            "naive": moments,
            "utc": pd.Series(moments.tz_localize("UTC")).mask(gaps),
            "berlin": moments.tz_localize("UTC").tz_convert("Europe/Berlin"),
            "wait": pd.to_timedelta(rng.integers(0, 9_999, rows), "s"),
            "day": [moment.date() for moment in moments],
            "as_number": moments.strftime("%Y%m%d").astype(np.int64),
            "no_dates": pd.Series(pd.NaT, range(rows), "datetime64[ns]"),
            "no_floats": np.nan,
            "no_ints": pd.Series(pd.NA, range(rows), "Int64"),
            "no_objects": pd.Series([None] * rows, dtype=object),
        }
    )


@pytest.mark.parametrize("method", ["chain", "copula", "marginals"])
def test_pandas_dtypes_come_back_also_from_a_saved_model(method):
    real = every_pandas_dtype()
    fit(real, method, schema={"columns": {"grade": {"kind": "category"}}}).save("m.tabtwin")
    drawn = tabtwin.load("m.tabtwin").sample(500, seed=0)
    assert drawn.dtypes.to_dict() == real.dtypes.to_dict()
    assert drawn.filter(like="no_").isna().all().all()
    assert drawn["n"].between(0, 255).all()
    assert set(drawn["grade"].dropna()) <= {1, 2, 3}
    assert {type(value) for value in drawn["money"]} == {decimal.Decimal}
    assert {type(value) for value in drawn["day"]} == {datetime.date}
    assert pd.to_datetime(drawn["as_number"].astype(str), format="%Y%m%d").dt.year.eq(2021).all()


@pytest.mark.parametrize("labels", [[0, 1, 2], [1, "1", 2.5], [("a", 1), ("a", 2), ("b", 1)], ["", "*", "^a$"]])
def test_any_column_labels_come_back_and_the_input_is_unchanged(labels):
    rng = np.random.default_rng(0)
    real = pd.DataFrame(rng.random((100, 3)), index=rng.integers(5, size=100), columns=pd.Index(labels))
    before = real.copy()
    fit(real, "copula", target=labels[0]).save("m.tabtwin")
    drawn = tabtwin.load("m.tabtwin").sample(20, where={labels[1]: (0.5, None)})
    assert list(drawn.columns) == labels
    assert (drawn.iloc[:, 1] >= 0.5).all()
    pd.testing.assert_frame_equal(real, before)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame([[1, 2]] * 9, columns=["a", "a"]), "more than one column"),
        (pl.DataFrame({"a": [[b"1"], [b"2"], [b"3"]]}), "not supported"),
        (pl.DataFrame({"a": [1]}), "too few"),
        (pd.DataFrame(), "no rows|No column"),
        ([[1, 2]], "pandas or Polars"),
    ],
)
def test_an_unusable_frame_is_refused(frame, message):
    with pytest.raises(tabtwin.TabtwinError, match=message):
        tabtwin.fit(frame)


def test_local_midnights_stay_midnights_across_clock_changes():
    days = pl.date_range(datetime.date(2021, 1, 1), datetime.date(2022, 6, 1), eager=True)
    real = pl.DataFrame({"t": days.cast(pl.Datetime("us")).dt.replace_time_zone("Europe/Berlin")})
    assert (twin(real, "independent", 2_000)["t"].dt.hour() == 0).all()


FLAT = [pl.Int8, pl.Int64, pl.UInt8, pl.UInt64, pl.Float32, pl.Float64, pl.Boolean, pl.String, pl.Categorical]
FLAT += [pl.Date, pl.Time, pl.Datetime, pl.Duration, pl.Decimal, pl.Enum, pl.Null, pl.Binary]


@pytest.mark.usefixtures("quick_chain")
@settings(max_examples=120)
@given(
    dataframes(min_cols=1, max_cols=3, min_size=2, max_size=25, allowed_dtypes=FLAT),
    st.integers(1, 4),
    st.sampled_from(["copula", "chain", "kmsi"]),
)
def test_any_frame_round_trips_with_its_dtypes_or_is_refused(frame, repeats, method):
    real = pl.concat([frame] * repeats)
    try:
        model = fit(real, method)
    except tabtwin.TabtwinError:
        return
    model.save("m.tabtwin")
    drawn = tabtwin.load("m.tabtwin").sample(6, seed=0)
    # An Enum loses the labels that are too rare to pass on.
    assert drawn.dtypes == [pl.Enum if dtype == pl.Enum else dtype for dtype in real.dtypes]
    assert drawn.equals(model.sample(6, seed=0))


@pytest.mark.parametrize("method", ["gaussian", "copula", "chain"])
def test_values_at_the_ends_of_a_dtypes_range_round_trip(method):
    days = pl.Series(np.arange(-1_200_000, -1_199_900)).cast(pl.Date)  # before the year 1
    real = pl.DataFrame({"day": days, "huge": np.resize([-9e299, -np.inf, 3.5, 9e299, 1.7e308], 100)})
    with pytest.warns(tabtwin.TabtwinWarning, match="'huge' has numbers that are infinite, or past 1e.300"):
        fit(real, method).save("m.tabtwin")
    drawn = tabtwin.load("m.tabtwin").sample(50, seed=0)
    assert (drawn["day"].dt.year() < 1).all()
    assert drawn["huge"].has_nulls()
    assert drawn["huge"].abs().max() <= 9e299
