"""From a database of each system to one of each, as a user refreshes staging."""

import json
import re
import tomllib
from pathlib import Path

import polars as pl
import pytest
from database_servers import SYSTEMS
from database_tables import NAME, NEXT_CUSTOMER, SETTINGS, empty_shop, shop
from support import run, unpacked

import tabtwin

REAL = r"real(\d|hash|photo)|Zqzq"
TABLES = ["customers", "lines", "order", "products"]
BREACHES = [
    """UPDATE "lines" SET qty = 0""",
    "UPDATE customers SET code = 'same'",
    "UPDATE customers SET tier = 'other'",
    "UPDATE customers SET joined = NULL",
    """INSERT INTO "lines" (order_id, product_id, qty, price) VALUES (-5, 1, 1, 1)""",
]


def fitted(source):
    return tabtwin.fit(str(source), person="customers", public="products", effort="fast", seed=0)


def assert_is_a_working_twin(target, source, people=120):
    assert target.tables() == TABLES
    assert target.value("SELECT count(*) FROM customers") == people
    assert target.value('SELECT count(*) FROM "lines"') > 2 * people
    assert target.value("SELECT min(name) FROM products") == "thing 0"
    sums = 'SELECT sum(amount) FROM "lines" WHERE order_id = o.id'
    assert target.value(f'SELECT count(*) FROM "order" o WHERE abs(total - coalesce(({sums}), 0)) > 0.001') == 0
    assert target.value(f'SELECT max(length("{NAME}")) FROM customers') <= 12 or source == "duckdb"  # it has no lengths
    assert target.value("SELECT max(length(code)) FROM customers") <= 5 or source == "duckdb"
    assert target.value("SELECT count(referred_by) FROM customers") > 0
    assert target.value("SELECT count(DISTINCT password_hash) FROM customers") == 1
    assert not re.search(REAL, str(target.contents()["customers"]))
    target.run(NEXT_CUSTOMER)
    assert target.value("SELECT tier FROM customers WHERE id = (SELECT max(id) FROM customers)") == "basic"
    assert target.value("SELECT code FROM customers WHERE id = (SELECT max(id) FROM customers)") == "new"
    for breach in BREACHES:
        with pytest.raises(Exception, match=r"(?i)constraint|duplicate|null"):
            target.run(breach)


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_saved_model_of_each_system_fills_an_empty_database_of_each(new, system):
    fitted(shop(new(system))).save("shop.tabtwin")
    model = tabtwin.load("shop.tabtwin")
    assert not any(b"realhash" in content or b"realphoto" in content for content in unpacked(model).values())
    for other in SYSTEMS:
        target = new(other)
        model.write(str(target), seed=1)
        assert_is_a_working_twin(target, system)


@pytest.mark.parametrize("system", SYSTEMS)
def test_one_command_fills_the_applications_tables_and_replaces_rows_only_if_told(new, system):
    source = shop(new(system))
    real = source.contents()
    target = empty_shop(new(system))
    result = run("synth", source, "-o", target, *SETTINGS, "--json", "figures.json")
    assert result.exit_code == 0, result.output
    assert "Views are left out" in result.output
    assert "customers.password_hash, customers.photo" in result.output
    assert "Links that were found" not in result.output
    assert Path(f"{target.name}.report.html").exists()
    assert json.loads(Path("figures.json").read_text())
    assert_is_a_working_twin(target, system)
    before = target.contents()
    refused = run("synth", source, "-o", target, *SETTINGS)
    assert (refused.exit_code, "--replace" in refused.output, "Learning" in refused.output) == (2, True, False)
    assert target.contents() == before
    assert run("synth", source, "-o", target, *SETTINGS, "--no-audit", "--replace", "--people", 300).exit_code == 0
    assert not Path(f"{target.name}.report.html").exists()
    assert_is_a_working_twin(target, system, people=300)
    assert source.contents() == real


def test_a_database_goes_to_files_and_files_go_to_a_database(new):
    assert run("synth", shop(new("sqlite")), "-o", "twin", *SETTINGS, "--no-audit").exit_code == 0
    assert sorted(file.name for file in Path("twin").glob("*.csv")) == [f"{name}.csv" for name in TABLES]
    assert tabtwin.read("twin/customers.csv")['Full "Name" %s'].str.len_chars().max() <= 12
    tabtwin.write(tabtwin.example_tables(100), "files")
    model = tabtwin.fit("files", person="customers", public="products", effort="fast", seed=0)
    for system in SYSTEMS:
        target = new(system)
        model.write(str(target))
        assert target.value("SELECT count(*) FROM customers") == 100
        with pytest.raises(Exception, match=r"(?i)foreign key"):
            target.run("DELETE FROM customers")


def test_a_twin_of_a_file_obeys_the_table_that_it_goes_to(new):
    target = new("postgres")
    target.run(
        "CREATE TABLE people (id serial PRIMARY KEY, full_name varchar(8) NOT NULL UNIQUE, age int CHECK (age < 60))"
    )
    names = [f"Ann{'abcdefghij'[at % 10]} Lee{'abcdefghijklmnopqrst'[at // 10]}" for at in range(200)]
    pl.DataFrame({"full_name": names, "age": [20 + at % 45 for at in range(200)]}).write_csv("export.csv")
    assert run("synth", "export.csv", "-o", target, "--no-audit", "--method", "copula").exit_code == 0
    assert target.value("SELECT count(DISTINCT id) FROM people") == 200


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_table_a_view_and_a_query_are_each_one_table(new, system):
    source = shop(new(system))
    quick = ("--no-audit", "--seed", 0, "--method", "copula")
    assert run("synth", source, "--table", "CUSTOMERS", "-o", "one.csv", *quick).exit_code == 0
    twin = pl.read_csv("one.csv")
    assert twin.height == 120
    assert set(twin["referred_by"].drop_nulls()) <= set(twin["id"])
    target = new(system)
    assert run("synth", source, "--table", "customers", "-o", target, *quick).exit_code == 0
    assert target.tables() == ["customers"]
    query = "SELECT age, tier, joined, password_hash FROM customers WHERE email LIKE '%@%' -- a comment"
    assert run("synth", source, "--query", query, "-o", "part.parquet", *quick).exit_code == 0
    assert pl.read_parquet("part.parquet")["password_hash"].unique().to_list() == ["!"]
    assert tabtwin.read(str(source), query=query + "\n;").shape == (103, 4)
    assert tabtwin.read(str(source), table="spending").columns == ["customer_id", "spent"]
    assert tabtwin.read(str(source), table="customers")["joined"].dtype == pl.Date
    assert list(tabtwin.read(str(source), table=["order", "lines"])) == ["order", "lines"]
    assert "Did you mean 'customers'" in run("schema", source, "--table", "custmers").output
    assert "takes one table" in run("regress", source, "--target", "age", "--epsilon", 1, "--domain-from-data").output


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_draft_is_the_schema_that_a_user_would_write_and_can_be_passed_back(new, system):
    source = shop(new(system))
    assert run("schema", source, "-o", "draft.toml", "--public", "products").exit_code == 0
    text = Path("draft.toml").read_text()
    tables = tomllib.loads(text)["tables"]
    assert tables["lines"]["key"] == ["order_id", "product_id"]
    assert [link["to"] for link in tables["lines"]["links"]] == ["order", "products"]
    assert tables["customers"]["columns"]["age"]["bounds"] == [18, 99]
    assert tables["customers"]["columns"]["joined"]["nullable"] is False
    assert tables["order"]["rules"]["keep"] == ["shipped >= placed"]
    assert "code (5)" in text or system == "duckdb"
    assert "unused" in tables["customers"]["columns"]["tier"]["values"] or system == "mysql"
    target = new(system)
    assert run("synth", source, "-o", target, "--schema", "draft.toml", "--no-audit", "--effort", "fast").exit_code == 0
    assert_is_a_working_twin(target, system)


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_commands_that_give_evidence_take_a_database(new, system):
    rows = tabtwin.example_table(900)
    train, twin, holdout = (new(system) for _ in range(3))
    tabtwin.write(rows[:600], str(train), table="patients")
    tabtwin.write(rows[600:], str(holdout), table="patients")
    assert run("fit", train, "-o", "model.tabtwin", "--method", "copula", "--seed", 0).exit_code == 0
    assert run("sample", "model.tabtwin", "-o", twin, "--seed", 0).exit_code == 0
    assert "Fidelity  PASS" in run("audit", train, twin, "--holdout", holdout, "--target", "age").output
    assert "Privacy   FAIL" in run("audit", train, train, "--holdout", holdout, "--target", "age").output
    Path("public.toml").write_text("columns.age.bounds = [18, 100]\ncolumns.systolic.bounds = [80, 220]")
    private = ("--target", "systolic", "--features", "age", "--mu", 2, "--schema", "public.toml")
    assert run("regress", train, *private, "--synthetic", new(system)).exit_code == 0


@pytest.mark.usefixtures("quick_marginals")
@pytest.mark.parametrize("system", SYSTEMS)
def test_under_a_budget_a_definition_that_is_declared_public_is_the_domain(new, system):
    source = shop(new(system))
    Path("public.toml").write_text(
        "public_definitions = true\n"
        'columns.joined.bounds = ["2020-01-01", "2022-01-01"]\ncolumns.code.kind = "identifier"\n'
        "columns.'Full \"Name\" %s'.kind = 'text'\ncolumns.email.kind = 'identifier'\n"
        "columns.id = { kind = 'identifier', format = '#####' }"
    )
    target = empty_shop(new(system))
    result = run("synth", source, "--table", "customers", "-o", target, "--schema", "public.toml", "--epsilon", 50)
    assert "May be released" in result.output
    assert 100 < target.value("SELECT count(*) FROM customers") < 150
    assert not re.search(REAL, str(target.contents()))


@pytest.mark.usefixtures("quick_people")
@pytest.mark.parametrize("system", SYSTEMS)
def test_under_a_budget_for_each_person_the_keys_and_links_come_from_the_constraints(new, system):
    source = new(system)
    people = ", ".join(f"({key}, {key % 70})" for key in range(600))
    visits = ", ".join(f"({key}, {min(key // 3, 599)}, {key % 50})" for key in range(4_000))
    source.run(
        "CREATE TABLE people (id integer PRIMARY KEY, age integer NOT NULL CHECK (age BETWEEN 0 AND 99));\n"
        "CREATE TABLE visits (id integer PRIMARY KEY, person integer NOT NULL,"
        " cost integer CHECK (cost BETWEEN 0 AND 60), FOREIGN KEY (person) REFERENCES people (id));\n"
        f"INSERT INTO people VALUES {people};\nINSERT INTO visits VALUES {visits};\n"
    )
    Path("public.toml").write_text('person = "people"\nmax_rows = 4\npublic_definitions = true')
    target = new(system)
    result = run("synth", source, "-o", target, "--schema", "public.toml", "--epsilon", 10, "--no-audit")
    assert "for each person" in " ".join(result.output.split())
    assert 550 < target.value("SELECT count(*) FROM people") < 650
    assert 1_500 < target.value("SELECT count(*) FROM visits JOIN people ON people.id = person") < 2_100
