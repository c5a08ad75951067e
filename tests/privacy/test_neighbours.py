"""Generated pairs of tables that differ by one awkward row, replayed from each kind of file to the saved model.

No statistic may move by more than its sensitivity, and nothing else that leaves may differ. Only the rule for text
files lets a neighbour be refused instead.
"""

import csv
import datetime
import io
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from replay import check_replay
from support import crossed, need_module, unpacked

import tabtwin
from tabtwin.dp import conforming, moments
from tabtwin.files.text import isolated
from tabtwin.io.formats import open_reader
from tabtwin.methods.marginals import method as marginals_method

FIRST_DAY = datetime.date(2020, 1, 1)
DTYPES = {
    "note": pl.String,  # empty in every row but the added one, like `extra`
    "town": pl.String,
    "job": pl.String,
    "level": pl.Float64,
    "n": pl.Int64,
    "pay": pl.Float64,
    "extra": pl.Float64,
    "day": pl.Date,
}
COLUMNS = {
    "note": {"kind": "text"},
    "town": {"values": ["Aue", "Bex", "Cor"]},
    "job": {"kind": "category"},
    "level": {"kind": "category"},
    "n": {"kind": "integer", "bounds": [0, 30]},
    "pay": {"kind": "number", "bounds": [0, 1_000]},
    "extra": {"kind": "number", "bounds": [0, 9]},
    "day": {"bounds": ["2020-01-01", "2021-12-31"]},
}
TEXTS = ["Aue", " Aue ", "", "MARKER", "NA", "1", "-0.0", 'a "b" c', '"', "a,b", "a\nb", "a\rb", "x" * 20_000, "é\t;"]
NUMBERS = [0.0, -0.0, 0.1, 1 / 3, 300.0, 1_000.0, -1e300, 1e300, 5e-324, float("inf"), float("nan")]
ROWS = st.fixed_dictionaries(
    {
        **{name: st.none() | st.sampled_from(TEXTS) for name in ("note", "town", "job")},
        **{name: st.none() | st.sampled_from(NUMBERS) for name in ("level", "pay", "extra")},
        "n": st.none() | st.sampled_from([0, 4, 30, -1, 2**31 - 200, 2**63 - 1]),
        "day": st.none() | st.sampled_from([FIRST_DAY, datetime.date(1, 1, 2), datetime.date(9999, 12, 30)]),
    }
)
pytestmark = pytest.mark.usefixtures("quick_marginals")
QUICK = settings(max_examples=5, phases=[Phase.generate])


@pytest.fixture(autouse=True)
def _short_fits(monkeypatch):
    """The mixture is fitted to noisy counts only, so how well has no bearing on the guarantee."""
    monkeypatch.setattr(marginals_method, "STEPS_A_ROUND", 1)
    monkeypatch.setattr(marginals_method, "LAST_STEPS", 1)


def base_table(seed, rows=500):
    """Ties, such as one common pay, are what drive a private tree down to the width of a rounding error."""
    rng = np.random.default_rng(seed)
    cells = {
        "note": [None] * rows,
        "town": rng.choice(["Aue", "Bex"], rows),
        "job": rng.choice(["cook", "smith"], rows),
        "level": rng.choice([0.0, 1.5], rows),
        "n": rng.poisson(4, rows),
        "pay": np.where(rng.random(rows) < rng.choice([0, 0.9]), 300.0, rng.uniform(0, 1_000, rows).round(2)),
        "extra": [None] * rows,
        "day": [FIRST_DAY + datetime.timedelta(int(days)) for days in rng.integers(700, size=rows)],
    }
    return pl.DataFrame(cells, DTYPES)


def with_row(table, row, place):
    return pl.concat([table[:place], pl.DataFrame([row], table.schema), table[place:]])


def as_csv(table, **options):
    with Path("t.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, **options).writerows([table.columns, *table.rows()])
    return "t.csv"


def as_workbook(table, header=True):
    with xlsxwriter.Workbook("t.xlsx", {"nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([table.columns] * header + table.rows()):
            sheet.write_row(place, 0, row)
    return "t.xlsx"


def as_parquet(table):
    table.write_parquet("t.parquet")
    return "t.parquet"


def with_enums(table):
    """Each dtype lists what the rows have, in their order."""
    labels = {name: table[name].drop_nulls().unique(maintain_order=True) for name in ("note", "town", "job")}
    return table.cast({name: pl.Enum(listed) for name, listed in labels.items()})


def as_folders(table):
    """The whole numbers are in the folders' names, and so is any text that was put in their place."""
    shutil.rmtree("t", ignore_errors=True)
    for (number,), part in table.partition_by("n", as_dict=True).items():
        folder = Path(f"t/n={'__HIVE_DEFAULT_PARTITION__' if number is None else 'many' if number > 99 else number}")
        folder.mkdir(parents=True)
        part.drop("n").write_parquet(folder / "part.parquet")
    return "t"


def as_statistical(table, suffix):
    """Dates are written as the numbers that they are stored as, so that one can lie far beyond any calendar."""
    need_module("pyreadstat")
    import pyreadstat

    start, unit, display = {
        "sav": (-141_428, 86_400, "DATE11"),
        "dta": (-3_653, 1, "%td"),
        "xpt": (-3_653, 1, "DATE9"),
    }[suffix]
    days = (table["day"].to_physical().cast(pl.Float64) - start) * unit
    if table["day"].max().year > 9000:
        days = days.replace(days.max(), 1e12)
    texts = pl.col(pl.String).fill_null("").str.slice(0, 100)
    frame = table.with_columns(
        texts, pl.col("n", "level", "pay", "extra").cast(pl.Float64).clip(-1e300, 1e300), day=days
    )
    frame = pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})
    write = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    write(frame, f"t.{suffix}", variable_format={"day": display})
    return f"t.{suffix}"


def as_pandas(table, text):
    frame = pd.DataFrame({name: table[name].to_numpy() for name in table.columns})
    frame["n"] = pd.array(table["n"].to_list(), "Int64")
    texts = {name: pd.Series(table[name].to_list(), dtype=object) for name in ("note", "town", "job")}
    if text == "category":
        texts = {
            name: pd.Categorical(cells, pd.Index(cells.dropna().unique(), object)) for name, cells in texts.items()
        }
    return frame.assign(**texts)


SOURCES = {
    "csv": as_csv,
    "quoted csv": lambda table: as_csv(table, quoting=csv.QUOTE_ALL, delimiter=";"),
    "workbook": as_workbook,
    "parquet": as_parquet,
    "parquet with enums": lambda table: as_parquet(with_enums(table)),
    "folders": as_folders,
    "spss": lambda table: as_statistical(table, "sav"),
    "stata": lambda table: as_statistical(table, "dta"),
    "sas": lambda table: as_statistical(table, "xpt"),
    "polars": lambda table: table.cast({"job": pl.Categorical}),
    "pandas objects": lambda table: as_pandas(table, object),
    "pandas categories": lambda table: as_pandas(table, "category"),
}


def released(data, noise, method, columns=COLUMNS, **reading):
    """All that leaves a private job: the model or the regression, a twin with its dtypes, and every message."""
    options = {"schema": {"columns": columns}, "reading": tabtwin.ReadOptions(**reading), "noise": noise, "seed": 0}
    names = list(columns)
    with warnings.catch_warnings(record=True, action="always") as notes:
        if method in ("regress", "ssp"):
            chosen = {"method": "ssp"} if method == "ssp" else {"missing": "impute", "standardize": True}
            result = tabtwin.regress(
                data, target=names[4], features=[*names[1:4], names[5]], epsilon=20, **chosen, **options
            )
            left = result.to_json()
        else:
            own = {"components": 4, "rounds": 3} if method == "marginals" else {}
            model = tabtwin.fit(data, method, target=names[5], epsilon=20, settings=own, **options)
            model.write("twin.parquet", 50, seed=0)
            left = unpacked(model), Path("twin.parquet").read_bytes()
    return left, [str(note.message) for note in notes]


def check_source(save, method, table, neighbour, **options):
    return check_replay(lambda rows, noise: released(save(rows), noise, method, **options), table, neighbour)


@pytest.mark.parametrize(("source", "method"), crossed(SOURCES, ["marginals", "binagg", "regress", "ssp"]))
@QUICK
@given(seed=st.integers(0, 99), row=ROWS, place=st.sampled_from([0, 250, 500]))
def test_one_row_changes_nothing_but_the_noisy_statistics(source, method, seed, row, place):
    table = base_table(seed)
    check_source(SOURCES[source], method, table, with_row(table, row, place))


ODD_ROW = {
    "note": "MARKER",
    "town": "MARKER",
    "job": "MARKER",
    "level": -0.0,
    "n": 2**31 - 200,
    "pay": 1e300,
    "extra": 1 / 3,
    "day": datetime.date(9999, 12, 30),
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_leading_row_that_is_odd_in_every_cell_leaves_no_trace(source):
    table = base_table(0)
    assert check_source(SOURCES[source], "marginals", table, with_row(table, ODD_ROW, 0)) > 0.999


def test_without_a_header_a_cell_in_an_empty_first_column_shifts_no_row():
    numbered = {f"column_{place + 1}": column for place, column in enumerate(COLUMNS.values())}
    table = base_table(0)
    neighbour = with_row(table, ODD_ROW, 9)
    check_source(lambda rows: as_workbook(rows, False), "binagg", table, neighbour, columns=numbered, header=False)


def test_a_mark_exempts_its_own_column_and_no_other():
    columns = COLUMNS | {"day": COLUMNS["day"] | {"from_data": True}}
    table = base_table(0)
    neighbour = with_row(table, ODD_ROW | {"day": FIRST_DAY}, 0)
    for source in ("csv", "parquet with enums", "pandas categories"):
        check_source(SOURCES[source], "marginals", table, neighbour, columns=columns)
    privacy = tabtwin.fit(neighbour, "binagg", target="pay", epsilon=20, schema={"columns": columns}).to_dict()[
        "privacy"
    ]
    assert privacy["exempt_columns"] == ["day"]
    assert "excludes the domain of day," in privacy["guarantee"]


LINES = st.lists(
    st.sampled_from(['"', '""', ",", " ", "\r", "\0", "Aue", "5", '5"', '"a\nb"', "\ufeff", "9" * 140_000]), max_size=12
).map("".join)


def rows_read(text):
    Path("t.csv").write_text(text, newline="", encoding="utf-8")
    try:
        found = open_reader("t.csv", tabtwin.ReadOptions()).isolated_parts(["a", "b", "c"])
        return [row for part in found.map(lambda part: part.frame.rows()) for row in part]
    except tabtwin.TabtwinError as error:
        assert "cannot be parsed" in str(error)  # noqa: PT017
        return None


def check_one_line(lines, added, place):
    """Returns whether both files were accepted."""
    before = rows_read("".join(f"{line}\n" for line in ["a,b,c", *lines]))
    after = rows_read("".join(f"{line}\n" for line in ["a,b,c", *lines[:place], added, *lines[place:]]))
    if before is None or after is None:
        return False
    assert after == before or any(after[:at] + after[at + 1 :] == before for at in range(len(after))), "rows changed"
    return True


def test_one_record_of_a_text_file_changes_one_row_or_the_file_is_refused():
    accepted = []

    @settings(max_examples=400)
    @given(st.lists(LINES | st.just('1,"x\ny",3'), max_size=4), LINES, st.integers(0, 4))
    def check(lines, added, place):
        # A line break in the added text is within its row only if it is within quotes.
        is_one_record = "\n" not in added or (added.count("\n") == 1 and added.partition("\n")[0].count('"') % 2)
        if is_one_record and all(line.count('"') % 2 == 0 for line in lines):
            accepted.append(check_one_line(lines, added, place))

    check()
    assert 0.3 < np.mean(accepted) < 0.95


def test_a_long_cell_of_many_lines_forges_no_rows():
    assert check_one_line(["1,2,3"] * 5, '1,"' + "7,8,9\n" * 30_000 + '",3', 2)
    assert rows_read('a,b,c\n1,"two\nlines",3\n4,5\r6,7\n') == [("1", "two\nlines", "3")]


def test_a_stray_quote_is_refused_with_no_cell_or_count():
    Path("t.csv").write_text('a,b\n1,2\n"MARKER,2\n1,2\n')
    with pytest.raises(tabtwin.TabtwinError, match="quotation mark is not closed") as caught:
        tabtwin.fit("t.csv", epsilon=1, schema={"columns": dict.fromkeys("ab", {"bounds": [0, 9]})})  # noqa: RUF024
    assert not any(letter.isdigit() for letter in str(caught.value))
    assert "MARKER" not in str(caught.value)


@pytest.mark.parametrize("rows", [8_389, 20_000])
def test_equal_rows_in_a_box_as_narrow_as_a_rounding_error_keep_to_their_sensitivity(rows):
    check_equal_rows(rows)


def check_equal_rows(rows):
    def job(count, noise):
        table = pl.DataFrame({"x": [0.3] * count, "y": [0.5] * count})
        return tabtwin.regress(
            table, target="y", mu=1, bounds={"x": (0, 1), "y": (0, 1)}, noise=noise, seed=0
        ).to_json()

    check_replay(job, rows, rows + 1)


def test_the_replay_catches_sums_that_are_centred_after_the_summing(monkeypatch):
    def summed_first(fields, centres, half_widths, points):
        sums = np.zeros(centres.shape)
        for row, block in zip(points.coordinates, fields.blocks, strict=True):
            sums[:, block.start] = np.bincount(points.leaf, row, len(sums))
        centred = sums - centres * points.counts(len(sums))[:, None]
        return moments.UNITS * np.divide(centred, half_widths, out=np.zeros_like(sums), where=half_widths > 0)

    monkeypatch.setattr(moments, "_centred_sums", summed_first)
    with pytest.raises(AssertionError, match="centred feature sums moved"):
        check_equal_rows(20_000)


def test_the_replay_catches_a_signed_zero_as_a_label(monkeypatch):
    monkeypatch.setattr(conforming, "_without_signed_zero", lambda values: values)
    table = base_table(0)
    with pytest.raises(AssertionError, match="depends on the rows"):
        check_source(as_parquet, "marginals", table, with_row(table, ODD_ROW, 0))


def test_the_check_of_text_files_catches_a_quote_that_swallows_other_rows(monkeypatch):
    monkeypatch.setattr(
        isolated, "isolated_rows", lambda lines, separator, path: isolated.split_lines(lines, separator)
    )
    with pytest.raises(AssertionError, match="rows changed"):
        check_one_line(["1,2,3"] * 5, '"1,2,3', 2)


@pytest.mark.parametrize("source", ["parquet with enums", "pandas categories"])
def test_with_the_domain_from_the_data_a_dtype_passes_on_no_invented_columns_labels(source):
    names = [f"Name{number} Surname{number}" for number in range(500)]
    data = SOURCES[source](base_table(0).with_columns(note=pl.Series(names)))
    model = tabtwin.fit(data, "binagg", target="pay", epsilon=5, domain_from_data=True, noise=tabtwin.SeededNoise(0))
    model.write("twin.parquet", seed=0)
    assert b"Surname" not in b"".join(unpacked(model).values())
    assert "Surname" not in str(pl.read_parquet_schema(io.BytesIO(Path("twin.parquet").read_bytes())))
