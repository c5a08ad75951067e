"""The data that a model was fitted on is never replaced."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import fit, run
from writing_tables import everything, people, saved_shop, shop

import tabtwin
from tabtwin.fingerprints import of_content, of_file
from tabtwin.linked.storage import load_model

BUDGET = {"method": "marginals", "schema": {"columns": {"age": {"bounds": [18, 90]}}}, "domain_from_data": False}
SAME_FILE = {
    "hard link": os.link,
    "symbolic link": lambda source, name: Path(name).symlink_to(source),
    "rename": os.rename,
}
OTHER_NAMES = SAME_FILE | {"move to another disk": lambda source, name: (shutil.copy(source, name), os.remove(source))}  # noqa: PTH107


def reloaded(model):
    model.save("model.tabtwin")
    return tabtwin.load("model.tabtwin")


def refuses(write, *arguments, **options):
    before = everything()
    with pytest.raises(tabtwin.TabtwinError, match=r"input|real rows came from"):
        write(*arguments, **options)
    return everything() == before


@pytest.mark.parametrize("way", OTHER_NAMES)
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_saved_model_knows_its_file_under_any_name(suffix, way):
    tabtwin.write(people(), f"real{suffix}")
    model = reloaded(fit(f"real{suffix}", "copula"))
    OTHER_NAMES[way](f"real{suffix}", f"other{suffix}")
    assert refuses(model.write, f"other{suffix}", replace=True)
    assert refuses(model.save, f"other{suffix}")
    assert run("sample", "model.tabtwin", "-o", f"other{suffix}", "--replace").exit_code == 2


def test_a_newer_export_in_the_same_place_is_spared_and_another_file_is_not():
    tabtwin.write(people(), "real.csv")
    model = fit("real.csv", "copula")
    tabtwin.write(people(seed=1), "real.csv")
    tabtwin.write(people(seed=2), "other.csv")
    assert refuses(model.write, "real.csv")
    model.write("other.csv", 7)
    assert tabtwin.read("other.csv").height == 7


@pytest.mark.parametrize("way", SAME_FILE)
@pytest.mark.usefixtures("quick_marginals")
def test_a_private_model_knows_its_file_and_holds_nothing_of_the_content(way):
    tabtwin.write(people()[["age"]], "real.csv")
    model = reloaded(fit("real.csv", **BUDGET))
    assert set(load_model("model.tabtwin").fingerprints) == set(of_file(Path("real.csv")))
    assert set(of_content(Path("real.csv"))).isdisjoint(of_file(Path("real.csv")))
    SAME_FILE[way]("real.csv", "other.csv")
    assert refuses(model.write, "other.csv")


@pytest.mark.usefixtures("quick_marginals")
def test_a_private_model_names_no_part_of_a_parquet_folder_and_spares_them_all():
    people().select("age", "sex").write_parquet("real", partition_by="sex")
    columns = {"age": {"bounds": [18, 90]}, "sex": {"values": ["F", "M"]}}
    model = reloaded(fit("real", **BUDGET | {"schema": {"columns": columns}}))
    assert set(load_model("model.tabtwin").fingerprints) == set(of_file(Path("real")))
    Path("real").rename("moved")
    Path("link.parquet").symlink_to(part := next(Path("moved").rglob("*.parquet")))
    assert refuses(model.write, "link.parquet")
    assert refuses(model.save, part)
    assert refuses(model.write, "moved/new.parquet")


def test_the_files_of_a_folder_of_links_are_spared_wherever_they_go():
    saved_shop("raw")
    Path("links").mkdir()
    for file in Path("raw").iterdir():
        Path("links", file.name).symlink_to(file.resolve())
    before = everything()
    assert "is an input" in run("synth", "links", "-o", "raw", "--replace", "--no-audit").stderr
    assert everything() == before
    model = reloaded(fit("links", None, effort="fast"))
    shutil.copytree("raw", "copied")
    for name in ("raw", "links", "links/twin", "copied"):
        assert refuses(model.write, name, replace=True)
    Path("raw").rename("moved")
    assert refuses(model.write, "moved", replace=True)
    assert refuses(model.save, "moved/orders.csv")
    model.save("links/model.tabtwin")


def test_a_workbook_of_several_tables_is_spared():
    tabtwin.write(shop(), "real.xlsx")
    assert refuses(reloaded(fit("real.xlsx", None, person="customers", effort="fast")).write, "real.xlsx", replace=True)


def test_a_public_tables_copy_is_not_taken_for_the_real_one():
    saved_shop("real")
    Path("real/regions.csv").write_text("region,code\nnorth,1\nsouth,2\n")
    model = fit("real", None, public=["regions"], effort="fast")
    model.write("twin")
    Path("twin/.tabtwin.json").unlink()
    model.write("twin", replace=True)
    assert Path("twin/regions.csv").read_bytes() == Path("real/regions.csv").read_bytes()


def test_a_database_is_not_overwritten_as_a_plain_file_and_its_clone_is_a_fair_target():
    tabtwin.write(people(), "real.sqlite", table="people")
    model = reloaded(fit("real.sqlite", "copula"))
    os.link("real.sqlite", "linked.sqlite")
    assert refuses(model.save, "linked.sqlite")
    assert refuses(model.write, "linked.sqlite", replace=True)
    shutil.copy("real.sqlite", "clone.sqlite")
    model.write("clone.sqlite", 7, replace=True)
    with closing(sqlite3.connect("clone.sqlite")) as clone:
        assert clone.execute("SELECT count(*) FROM people").fetchone() == (7,)


def test_no_other_result_is_written_over_its_input():
    tabtwin.write(people(), "real.csv")
    regression = tabtwin.regress("real.csv", target="age", features=["sex"], epsilon=50, domain_from_data=True)
    audit = tabtwin.audit("real.csv", people(seed=1), people(seed=2))
    for write in (regression.to_json, regression.write_synthetic, audit.to_json, audit.to_html):
        assert refuses(write, "real.csv")
    assert refuses(tabtwin.write, "real.csv", "real.csv")


@pytest.mark.parametrize(
    "line",
    [
        "schema links -o raw/orders.csv",
        "fit links -o raw/orders.csv",
        "synth links -o twin --report raw/orders.csv",
        "synth links -o twin --json raw/orders.csv",
        "synth links -o twin --epsilon 1 --domain-from-data --certificate raw/orders.csv",
        "audit links links --holdout links --json raw/orders.csv",
    ],
)
def test_no_output_of_a_command_replaces_a_table_that_it_reads(line):
    saved_shop("raw")
    Path("links").mkdir()
    for file in Path("raw").iterdir():
        Path("links", file.name).symlink_to(file.resolve())
    before = everything()
    assert "is an input" in run(*line.split()).stderr
    assert everything() == before
