import functools
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import OPEN_METHODS, PRIVATE_METHODS, ROOT, fit, unpacked

import tabtwin
from tabtwin.model import storage

RELEASED = sorted((ROOT / "tests" / "released").glob("format-*"))


@functools.cache
def entries(method="chain"):
    return unpacked(fit(tabtwin.example_table(200), method, target="cost"))


def repacked(changes, method="chain"):
    with zipfile.ZipFile("changed.tabtwin", "w") as archive:
        for name, content in (entries(method) | changes).items():
            archive.writestr(name, content)
    return "changed.tabtwin"


def test_every_format_has_its_released_files():
    assert [folder.name for folder in RELEASED] == [f"format-{number + 1}" for number in range(storage.FORMAT)]


@pytest.mark.parametrize("method", [*OPEN_METHODS, *PRIVATE_METHODS, "pandas"])
@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_released_models_load_whole_and_sample(folder, method):
    model, expected = (
        tabtwin.load(folder / f"{method}.tabtwin"),
        json.loads((folder / "expected.json").read_text())[method],
    )
    model.write("twin.parquet", 4_000, seed=0)
    drawn = pl.read_parquet("twin.parquet")
    assert {name: str(dtype) for name, dtype in drawn.schema.items()} == expected["dtypes"]
    assert model.rules == expected["rules"]
    for name, (mean, deviation) in expected["moments"].items():
        assert drawn[name].mean() == pytest.approx(mean, abs=0.15 * deviation)


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_released_schemas_still_fit(folder):
    real = tabtwin.example_table(500)
    for options in ({"method": "copula"}, {"method": "marginals", "domain_from_data": False}):
        model = fit(real, schema=folder / "schema.toml", **options)
        assert {"admitted <= discharged", "clinic -> region"} <= set(model.rules)
        assert model.sample(50)["age"].is_between(18, 100).all()


def test_the_file_is_json_and_plain_arrays():
    assert json.loads(entries()["model.json"])["format"] == storage.FORMAT
    arrays = [
        np.load(io.BytesIO(content), allow_pickle=False) for name, content in entries().items() if name != "model.json"
    ]
    assert {array.dtype.kind for array in arrays} <= set("if")


def test_a_future_format_asks_for_an_upgrade():
    with pytest.raises(tabtwin.TabtwinError, match="Upgrade"):
        tabtwin.load(repacked({"model.json": json.dumps({"format": storage.FORMAT + 1})}))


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
    monkeypatch.setattr(storage, "MAX_UNPACKED_BYTES", 1_000)
    with pytest.raises(tabtwin.TabtwinError, match="limit"):
        tabtwin.load(repacked({}))


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


JUNK = [None, -1, 0, 3, 10**30, 1e308, "", "age", "Int8", "%", True, [], {}, [0], {"array": "1"}, {"float": "nan"}]


@settings(max_examples=250)
@given(st.sampled_from(["chain", "copula", "kmsi", "marginals", "binagg"]), st.integers(0, 2**32))
def test_a_changed_document_loads_or_gives_our_own_error(method, seed):
    rng, document = np.random.default_rng(seed), json.loads(entries(method)["model.json"])
    options = list(places(document))
    node, key = options[rng.integers(len(options))]
    node[key] = JUNK[rng.integers(len(JUNK))]
    try:
        model = tabtwin.load(repacked({"model.json": json.dumps(document)}, method))
    except tabtwin.TabtwinError:
        return
    assert model.inspect().startswith("Method: ")
