"""Write the current format's fixtures of histories and related tables, once."""

import json
import sys
from pathlib import Path

from figures import linked_figures

import tabtwin
from tabtwin.linked.model import FORMAT

folder = Path(__file__).parent / f"format-{FORMAT}" / "linked"
if folder.exists():
    sys.exit(f"{folder} is released already.")
folder.mkdir()
models = {
    "histories": tabtwin.fit(tabtwin.example_histories(200), effort="fast", seed=0),
    "related": tabtwin.fit(tabtwin.example_tables(200), public="products", effort="fast", seed=0),
}
for name, model in models.items():
    model.save(folder / f"{name}.tabtwin")
    expected = {"rules": model.rules, "figures": linked_figures(model, 20_000)}
    (folder / f"{name}.json").write_text(json.dumps(expected, indent=1) + "\n")
