"""Write the fixtures for the current format, once, when its number rises. Those of released formats never change."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from figures import figures_of

import tabtwin
from tabtwin.linked.model import FORMAT
from tabtwin.methods.registry import METHODS, is_private

folder = Path(__file__).parent / f"format-{FORMAT}"
if (folder / "expected.json").exists():
    sys.exit(f"{folder.name} is released already.")
folder.mkdir(exist_ok=True)
real = tabtwin.example_table(400)[
    "patient_id", "age", "clinic", "region", "smoker", "cigarettes", "admitted", "discharged"
]
real = real.with_columns(double=2 * pl.col("age") + pl.col("cigarettes").fill_null(0))
private = {"epsilon": 5, "domain_from_data": True}
options = {method: private if is_private(method) else {} for method in METHODS}
options["chain"] = {"effort": "fast"}
options["marginals"] = private | {"settings": {"components": 16}}
models = {method: tabtwin.fit(real, method, target="double", seed=0, **own) for method, own in options.items()}
models["pandas"] = tabtwin.fit(real.to_pandas().astype({"clinic": "category", "age": "Int8"}), "copula", seed=0)
rng = np.random.default_rng(0)
structured = real.with_columns(
    rest=100 - pl.col("age"),
    place=(rng.integers(3, size=400) + rng.normal(0, 0.02, 400)).round(4),
    dose=pl.when("smoker")
    .then(pl.Series(rng.normal(500, 40, 400).round()))
    .otherwise(rng.normal(2, 0.2, 400).round(2)),
)
rules = {"keep": ["dose <= 12 * age + 400", "unique(place, age, dose)"]}
models["structured"] = tabtwin.fit(structured, seed=0, effort="fast", schema={"rules": rules})
expected = {}
for name, model in models.items():
    model.save(folder / f"{name}.tabtwin")
    with tempfile.TemporaryDirectory() as scratch:
        model.write(Path(scratch) / "twin.parquet", 20_000, seed=0)
        drawn = pl.read_parquet(Path(scratch) / "twin.parquet")
    expected[name] = {
        "dtypes": {column: str(dtype) for column, dtype in drawn.schema.items()},
        "rules": model.rules,
        "moments": {
            column: [round(drawn[column].mean(), 2), round(drawn[column].std(), 2)] for column in ("age", "double")
        },
    }
(folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
lines = [f' "{name}": {json.dumps(figures_of(model, 100_000, seed=99))}' for name, model in models.items()]
(folder / "figures.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
