"""How often the audit names the fault of a twin that is known to have one.

Each subfolder has `train`, `twin` and `holdout`, as files or folders, and `case.json`. In that, `faults` lists the
columns and tables of which a finding must name one, in the `layer` if one is given. Other keys go to `audit`.
"""

import argparse
import json
import multiprocessing
import warnings
from pathlib import Path

from scipy.stats import binomtest

import tabtwin


def trial(folder):
    warnings.simplefilter("ignore")
    options = json.loads((folder / "case.json").read_text())
    faults, layer = options.pop("faults"), options.pop("layer", None)
    sides = [next(folder.glob(f"{side}*")) for side in ("train", "twin", "holdout")]
    try:
        findings = tabtwin.audit(*sides, schema=next(folder.glob("*.toml"), None), **options).to_dict()["findings"]
    except tabtwin.TabtwinError as error:
        print(f"{folder.name}: refused: {error}", flush=True)
        return False, False
    found = [
        one
        for own in ([findings[layer]] if layer else findings.values())
        for one in own
        if one["level"] in ("warn", "fail")
    ]
    naming = [one for one in found if any(name in one["text"] for name in faults)]
    said = f"{naming[0]['level']}: {naming[0]['text']}" if naming else f"MISSED: {[one['text'] for one in found]}"
    print(f"{folder.name}: {said[:300]}", flush=True)
    return bool(found), bool(naming)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    cases = sorted(path.parent for path in parser.parse_args().folder.glob("*/case.json"))
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        results = pool.map(trial, cases, 1)
    for title, counted in zip(("not passed", "fault named"), zip(*results, strict=True), strict=True):
        low, high = binomtest(sum(counted), len(counted)).proportion_ci(method="wilson")
        print(f"{title}: {sum(counted)} of {len(counted)}, {sum(counted) / len(counted):.0%} ({low:.0%} to {high:.0%})")
