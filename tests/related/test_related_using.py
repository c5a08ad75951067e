"""Related tables from the outside: folders, workbooks, the schema, the model file, and bad input."""

import functools
import json
import tomllib
from pathlib import Path

import polars as pl
import pytest
from related_tables import clinic, fitted, link, orphans
from support import need_module, run

import tabtwin
from tabtwin.linked.related import sampling


@functools.cache
def shop():
    return tabtwin.example_tables(150)


@functools.cache
def shop_model():
    return fitted(shop(), public="products")


def read_folder(path):
    return {file.stem: pl.read_csv(file, try_parse_dates=True) for file in Path(path).glob("*.csv")}


def are_equal(first, second):
    return first.keys() == second.keys() and all(first[name].equals(second[name]) for name in first)


def test_the_demo_goes_from_a_folder_to_a_report():
    result = run("demo", "--related")
    assert "You can use this twin" in result.output
    assert "lines(order_id) -> orders" in Path("tabtwin-demo/shop-twin.report.html").read_text().replace("&gt;", ">")
    assert not orphans(read_folder("tabtwin-demo/shop-twin"), "lines", "order_id", "orders")


@pytest.mark.usefixtures("quick_chain")
def test_nothing_is_copied_unless_it_is_public_and_lookups_are_named():
    tabtwin.write(shop(), "shop")
    result = run("synth", "shop", "-o", "twin", "--no-audit", "--effort", "fast")
    assert "--public products" in " ".join(result.output.split())
    assert not read_folder("twin")["products"]["product_id"].is_in(shop()["products"]["product_id"].implode()).any()


@pytest.mark.usefixtures("quick_chain")
def test_a_drafted_schema_gives_reasons_and_can_be_used():
    tabtwin.write(shop(), "shop")
    run("schema", "shop", "-o", "schema.toml", "--public", "products")
    text = Path("schema.toml").read_text()
    drafted = tomllib.loads(text)
    assert drafted["person"] == "customers"
    assert drafted["tables"]["lines"]["key"] == ["order_id", "line"]
    assert drafted["tables"]["lines"]["links"] == [link("order_id", "orders"), link("product_id", "products")]
    assert "# it has the name and the values" in text
    assert run("fit", "shop", "-o", "m.tabtwin", "--schema", "schema.toml", "--effort", "fast").exit_code == 0
    assert run("sample", "m.tabtwin", "-o", "twin", "--people", 40).exit_code == 0
    assert read_folder("twin")["customers"].height == 40
    assert "products (24 rows, public)" in run("inspect", "m.tabtwin").output
    assert "--people" in run("sample", "m.tabtwin", "-o", "other", "--rows", 40).output


def test_a_saved_model_draws_the_same_tables():
    shop_model().save("shop.tabtwin")
    again = tabtwin.load("shop.tabtwin")
    assert are_equal(again.sample(people=60, seed=3), shop_model().sample(people=60, seed=3))
    assert json.dumps(again.to_dict()) == json.dumps(shop_model().to_dict())


@pytest.mark.usefixtures("quick_chain")
def test_a_workbook_and_pandas_frames_come_back_as_they_went_in():
    tabtwin.write(shop(), "shop.xlsx")
    assert run("synth", "shop.xlsx", "-o", "twin.xlsx", "--person", "customers", "--no-audit").exit_code == 0
    twin = {name: tabtwin.read("twin.xlsx", sheet=name) for name in shop()}
    assert twin["lines"].height > 300
    assert not orphans(twin, "lines", "order_id", "orders")
    real = {name: frame.to_pandas() for name, frame in clinic(100).items()}
    for name, frame in fitted(real).sample(seed=0).items():
        assert frame.dtypes.equals(real[name].dtypes)


def test_blocks_of_people_share_no_key(monkeypatch):
    monkeypatch.setattr(sampling, "BLOCK_CELLS", 4_000)
    batches = list(shop_model().batches(people=300, seed=0))
    assert len(batches) > 2
    assert not any(orphans(batch, "orders", "customer_id", "customers") for batch in batches)
    shop_model().write("twin", people=300, seed=0)
    twin = read_folder("twin")
    assert twin["customers"]["customer_id"].n_unique() == 300
    assert twin["orders"]["order_id"].is_unique().all()
    assert twin["lines"].equals(pl.concat(batch["lines"] for batch in batches))


def test_a_cluster_writes_the_rows_of_a_local_run(monkeypatch):
    need_module("distributed")
    from distributed import Client

    monkeypatch.setattr(sampling, "BLOCK_CELLS", 4_000)
    with Client(processes=False, n_workers=1, dashboard_address="127.0.0.1:0") as client:
        shop_model().write("twin", people=200, seed=0, client=client)
    written = {name: pl.read_parquet(f"twin/{name}.parquet") for name in shop()}
    assert are_equal(written, shop_model().sample(people=200, seed=0))


def test_a_write_that_fails_leaves_the_earlier_twin(monkeypatch):
    shop_model().write("twin", people=20, seed=0)
    before = read_folder("twin")

    def full_disk(path, frames, layout):
        if path.stem == "lines":
            raise tabtwin.TabtwinError("The disk is full.")
        path.write_text("new")

    monkeypatch.setattr("tabtwin.io.writing_sets.write_part", full_disk)
    with pytest.raises(tabtwin.TabtwinError):
        shop_model().write("twin", people=30, seed=1)
    assert are_equal(read_folder("twin"), before)
    assert [path.name for path in Path().iterdir()] == ["twin"]


@pytest.mark.parametrize(
    ("out", "words"), [("shop", "input"), ("shop/twin", "inside"), ("mine", "notes.txt"), ("a.csv", "folder")]
)
def test_an_output_that_would_lose_files_is_refused(out, words):
    tabtwin.write(shop(), "shop")
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("kept")
    result = run("synth", "shop", "-o", out)
    assert result.exit_code == 2
    assert words in result.output
    assert len(read_folder("shop")) == 4
    assert Path("mine/notes.txt").exists()


def test_files_as_users_save_them_give_the_clean_draft():
    tabtwin.write(shop(), "clean")
    Path("saved").mkdir()
    shop()["customers"].write_csv("saved/customers.CSV", separator=";", include_bom=True, line_terminator="\r\n")
    shop()["orders"].write_parquet("saved/orders.parquet")
    shop()["lines"].write_csv("saved/lines.tsv", separator="\t")
    Path("saved/products.csv").write_text("Products on sale\n\n" + shop()["products"].write_csv() + ",,\n")
    clean, saved = (tomllib.loads(tabtwin.draft_schema(name))["tables"] for name in ("clean", "saved"))
    assert all(saved[name][part] == own[part] for name, own in clean.items() for part in ("key", "links"))


@pytest.mark.usefixtures("quick_chain")
def test_a_file_with_only_a_header_is_an_empty_table():
    tabtwin.write(clinic(100), "real")
    Path("real/claims.csv").write_text("claim_id,patient_id\n")
    assert run("synth", "real", "-o", "twin", "--effort", "fast").exit_code == 0
    assert Path("twin/claims.csv").read_text() == "claim_id,patient_id\n"


def with_table(name, change):
    return shop() | {name: change(shop()[name])}


def declared(name, **own):
    return {"schema": {"tables": {name: own}}}


REPEATED = with_table("customers", lambda rows: pl.concat([rows, rows.head(3)]))


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (REPEATED, declared("customers", key=["customer_id"]), "'customers', 3 row.*customer_id"),
        (REPEATED, {}, "'customers', 3 row.*customer_id"),
        (
            shop(),
            declared("orders", links=[link("order_id", "customers")]),
            r"'orders', \d+ of \d+ rows have a order_id",
        ),
        (shop(), declared("orders", links=[link("buyer", "customers")]), "'orders'.*'buyer'"),
        (shop(), declared("orders", links=[link("customer_id", "clients")]), "table 'clients'"),
        (shop(), {"person": "clients"}, "table 'clients'"),
        (shop(), {"public": "product"}, "products"),
        (shop(), {"person": "customers", "public": "customers"}, "cannot be public"),
        (shop(), {"method": "copula", "effort": None}, "Use the default"),
        (shop(), {"epsilon": 1, "effort": None}, "budget"),
    ],
)
def test_bad_input_is_named_before_the_fit(tables, options, message):
    with pytest.raises(tabtwin.TabtwinError, match=message):
        fitted(tables, progress=pytest.fail, **options)
