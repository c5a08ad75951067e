import dataclasses
import functools
import io
import json
import re
import typing
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from figures import largest_errors, linked_figures
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, fit, unpacked

import tabtwin
from tabtwin.linked import storage
from tabtwin.linked.model import FORMAT, FittedModel
from tabtwin.linked.series_model import SeriesModel
from tabtwin.methods.registry import METHODS, method_named
from tabtwin.model.storage import archive, document
from tabtwin.model.table_model import TableModel

RELEASED = sorted((ROOT / "tests" / "released").glob("format-*"))
MODELS = [path for folder in RELEASED for path in sorted(folder.glob("*.tabtwin"))]
LINKED = [path for folder in RELEASED for path in sorted(folder.glob("linked/*.tabtwin"))]


@functools.cache
def entries(method="chain"):
    return unpacked(fit(tabtwin.example_table(200), method, target="cost"))


def repacked(changes, method="chain"):
    with zipfile.ZipFile("changed.tabtwin", "w") as changed:
        for name, content in (entries(method) | changes).items():
            changed.writestr(name, content)
    return "changed.tabtwin"


def test_every_format_has_its_released_files():
    assert [folder.name for folder in RELEASED] == [f"format-{number + 1}" for number in range(FORMAT)]


def keeps_its_figures(model, path):
    """The limits are five standard errors of 20,000 rows."""
    share, correlation = largest_errors(model, json.loads((path.parent / "figures.json").read_text())[path.stem])
    return share < 0.02 and correlation < 0.04


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_released_models_load_whole_and_sample(path):
    model = tabtwin.load(path)
    expected = json.loads((path.parent / "expected.json").read_text())[path.stem]
    model.write("twin.parquet", 4_000, seed=0)
    drawn = pl.read_parquet("twin.parquet")
    assert {name: str(dtype) for name, dtype in drawn.schema.items()} == expected["dtypes"]
    assert model.rules == expected["rules"]
    for name, (mean, deviation) in expected["moments"].items():
        assert drawn[name].mean() == pytest.approx(mean, abs=0.15 * deviation)
    assert keeps_its_figures(model, path)
    model.save("again.tabtwin")
    tabtwin.load("again.tabtwin").write("again.parquet", 4_000, seed=0)
    assert pl.read_parquet("again.parquet").equals(drawn)


@pytest.mark.parametrize("path", LINKED, ids=lambda path: f"{path.parent.parent.name}-{path.stem}")
def test_released_linked_models_load_whole_and_sample(path):
    model = tabtwin.load(path)
    expected = json.loads(path.with_suffix(".json").read_text())
    assert model.rules == expected["rules"]
    assert linked_figures(model, 2_000) == pytest.approx(expected["figures"], rel=0.1)


@pytest.mark.parametrize("weights", ["input_weights", "output_weights"])
def test_the_figures_catch_a_scrambled_chain(weights):
    path = RELEASED[0] / "chain.tabtwin"
    model = tabtwin.load(path)
    for conditional in model.fitted.lone.table.generator.conditionals:
        for network in conditional.networks:
            np.random.default_rng(0).shuffle(getattr(network, weights)[:, 1:], axis=1)
    assert not keeps_its_figures(model, path)


def classes_and_keys(kind, within=()):
    if dataclasses.is_dataclass(kind) and kind not in (*within, TableModel):  # that is stored as a document
        for name, hint in typing.get_type_hints(kind).items():
            yield kind.__name__, name
            yield from classes_and_keys(hint, (*within, kind))
    for part in typing.get_args(kind):
        yield from classes_and_keys(part, within)


def test_the_manual_names_every_key_and_no_file_names_a_class():
    kinds = [document.Document, SeriesModel, FittedModel, *(method_named(name).generator for name in METHODS)]
    classes, keys = map(set, zip(*(pair for kind in kinds for pair in classes_and_keys(kind)), strict=True))
    described = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "model-file.md").read_text(encoding="utf-8")))
    assert keys <= described
    for path in RELEASED[-1].glob("*.tabtwin"):
        assert classes.isdisjoint(re.findall(r'"(\w+)"', zipfile.ZipFile(path).read("model.json").decode()))


@pytest.mark.parametrize("fault", [AttributeError, TypeError, AssertionError, MemoryError, RuntimeError])
def test_a_fault_of_our_own_is_not_blamed_on_the_file(fault, monkeypatch):
    def faulty(model):
        raise fault

    monkeypatch.setattr(storage, "describe", faulty)
    with pytest.raises(fault):
        tabtwin.load(RELEASED[-1] / "copula.tabtwin")


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests" / "released").rglob("*.toml")), ids=lambda path: path.parent.name
)
def test_released_schemas_still_fit(path):
    real = tabtwin.example_table(500)
    for options in ({"method": "copula"}, {"method": "marginals", "domain_from_data": False}):
        model = fit(real, schema=path, **options)
        assert {"admitted <= discharged", "clinic -> region"} <= set(model.rules)
        assert model.sample(50)["age"].is_between(18, 100).all()


def test_the_file_is_json_and_plain_arrays():
    assert json.loads(entries()["model.json"])["format"] == FORMAT
    arrays = [
        np.load(io.BytesIO(content), allow_pickle=False) for name, content in entries().items() if name != "model.json"
    ]
    assert {array.dtype.kind for array in arrays} <= set("if")


def test_a_future_format_asks_for_an_upgrade():
    with pytest.raises(tabtwin.TabtwinError, match="Upgrade"):
        tabtwin.load(repacked({"model.json": json.dumps({"format": FORMAT + 1})}))


def test_a_cut_or_foreign_file_is_refused():
    whole = Path(repacked({})).read_bytes()
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2]):
        Path("bad.tabtwin").write_bytes(content)
        with pytest.raises(tabtwin.TabtwinError, match="damaged"):
            tabtwin.load("bad.tabtwin")


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def test_a_pickled_array_is_never_unpickled():
    buffer = io.BytesIO()
    np.save(buffer, np.array([Trap()], object), allow_pickle=True)
    with pytest.raises(tabtwin.TabtwinError, match="damaged"):
        tabtwin.load(repacked({"arrays/0.npy": buffer.getvalue()}))
    assert not Path("sprung").exists()


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1_000)
    with pytest.raises(tabtwin.TabtwinError, match="limit"):
        tabtwin.load(repacked({}))


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


JUNK = [None, -1, 0, 3, 10**30, 1e308, "", "age", "Int8", "%", True, [], {}, [0], {"array": "1"}, {"float": "nan"}]


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_changed_document_loads_or_gives_our_own_error(folder):
    loaded = []

    @settings(max_examples=200)
    @given(st.sampled_from(["chain", "copula", "kmsi", "marginals", "binagg"]), st.integers(0, 2**32))
    def check(method, seed):
        with zipfile.ZipFile(folder / f"{method}.tabtwin") as original, zipfile.ZipFile("changed.tabtwin", "w") as copy:
            rng = np.random.default_rng(seed)
            content = json.loads(original.read("model.json"))
            options = list(places(content))
            node, key = options[rng.integers(len(options))]
            node[key] = JUNK[rng.integers(len(JUNK))]
            for name in original.namelist():
                copy.writestr(name, json.dumps(content) if name == "model.json" else original.read(name))
        try:
            model = tabtwin.load("changed.tabtwin")
        except tabtwin.TabtwinError:
            loaded.append(False)
        else:
            loaded.append(model.inspect().startswith("Method: "))

    check()
    assert 0.05 < np.mean(loaded) < 0.6
