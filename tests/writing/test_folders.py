"""In a folder, tabtwin replaces only its own files, or those that `replace` names."""

import json
from pathlib import Path

import pytest
from support import run
from writing_tables import everything, saved_shop, shop, shop_model

import tabtwin
from tabtwin.io.destination import claimed_output
from tabtwin.jobs.samples import SampleOptions
from tabtwin.jobs.writing import drafted_batches
from tabtwin.manifests import MANIFEST, written_files
from tabtwin.tables.output import Output


def customers(folder):
    return tabtwin.read(f"{folder}/customers.csv").height


def edited_twin(folder):
    shop_model().write(folder)
    with Path(folder, "orders.csv").open("a") as file:
        file.write("900,1,1\n")


def twin_with_a_damaged_manifest(folder):
    shop_model().write(folder)
    Path(folder, MANIFEST).write_text(json.dumps({"synthetic": True, "sha256": 3}))


@pytest.mark.parametrize(
    "make", [saved_shop, lambda folder: tabtwin.write(shop(), folder), edited_twin, twin_with_a_damaged_manifest]
)
def test_files_that_are_not_shown_to_be_a_twin_are_replaced_only_on_request(make):
    make("out")
    before = everything()
    with pytest.raises(tabtwin.TabtwinError, match="give `replace=True`"):
        shop_model().write("out", people=7)
    assert everything() == before
    shop_model().write("out", people=7, replace=True)
    assert customers("out") == 7


def test_an_earlier_twin_or_copy_is_replaced_and_keeps_its_modes():
    shop_model().write("twin")
    Path("twin").rename("moved")
    Path("moved/orders.csv").chmod(0o600)
    shop_model().write("moved", people=7)
    assert (customers("moved"), Path("moved/orders.csv").stat().st_mode & 0o777) == (7, 0o600)
    for _ in range(2):
        tabtwin.write(shop(), "moved")
    assert sorted(everything()) == ["moved", f"moved/{MANIFEST}", "moved/customers.csv", "moved/orders.csv"]


def test_a_replace_keeps_every_other_file_and_vouches_for_none(monkeypatch):
    saved_shop("out")
    Path("out/more").mkdir()
    kept = [Path("out/notes.md"), Path("out/payments.csv"), Path("out/more/orders.csv")]
    for file in kept:
        file.write_text("mine")
    monkeypatch.chdir("out")
    shop_model().write(".", people=7, replace=True)
    monkeypatch.chdir("..")
    assert [file.read_text() for file in kept] == ["mine"] * 3
    assert [file.name for file in written_files(Path("out"))] == ["customers.csv", "orders.csv"]
    assert not Output.of("out").is_all_ours


def test_a_replace_changes_a_link_and_not_the_file_behind_it():
    saved_shop("raw")
    Path("out").mkdir()
    Path("out/customers.csv").symlink_to("../raw/customers.csv")
    shop_model().write("out", people=7, replace=True)
    assert (customers("out"), customers("raw")) == (7, 120)


@pytest.mark.parametrize("was_there", [False, True])
@pytest.mark.parametrize("name", ["notes.md", "orders.csv"])
def test_a_file_that_is_saved_during_a_run_survives(name, was_there):
    if was_there:
        shop_model().write("out")
    sample = SampleOptions(people=7).sample(shop_model().fitted, 0)
    with (
        claimed_output(Output.of("out", replace=True)) as out,
        drafted_batches(sample, sample.batches(), out) as (draft, _),
    ):
        Path("out").mkdir(exist_ok=True)
        Path("out", name).write_text("mine")
        if name == "orders.csv":
            before = {key: value for key, value in everything().items() if key.startswith("out")}
            with pytest.raises(tabtwin.TabtwinError, match="is kept"):
                out.publish(draft)
        else:
            out.publish(draft)
    assert Path("out", name).read_text() == "mine"
    assert everything() == before if name == "orders.csv" else customers("out") == 7


def failing_renames(monkeypatch, fails, error):
    rename = Path.rename
    calls = []

    def renamed(origin, place):
        calls.append(origin)
        if fails(len(calls)):
            raise error
        return rename(origin, place)

    monkeypatch.setattr(Path, "rename", renamed)


@pytest.mark.parametrize("error", [PermissionError(13, "Denied"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", range(1, 7))
def test_a_failure_at_any_step_of_the_exchange_leaves_the_earlier_twin(step, error, monkeypatch):
    shop_model().write("out", people=9)
    before = everything()
    failing_renames(monkeypatch, lambda call: call == step, error)
    with pytest.raises((tabtwin.TabtwinError, KeyboardInterrupt)):
        shop_model().write("out", people=7)
    assert everything() == before


def test_where_not_even_the_undoing_works_the_old_files_are_kept_and_named(monkeypatch):
    saved_shop("out")
    real = Path("out/customers.csv").read_bytes()
    failing_renames(monkeypatch, lambda call: call > 1, PermissionError(13, "Denied"))
    with pytest.raises(tabtwin.TabtwinError, match="half-written") as caught:
        shop_model().write("out", replace=True)
    aside = str(caught.value).removesuffix(".").rpartition(" ")[2]
    assert Path(aside, "customers.csv").read_bytes() == real


def test_a_second_demo_replaces_the_first_but_no_file_that_was_changed_since(monkeypatch):
    monkeypatch.setattr("tabtwin.cli.demo._synth", lambda example, twin, related: tabtwin.write(example, twin))
    assert [run("demo").exit_code for _ in range(2)] == [0, 0]
    Path("tabtwin-demo/twin.csv").write_text("mine")
    assert run("demo").exit_code == 2
    assert Path("tabtwin-demo/twin.csv").read_text() == "mine"
