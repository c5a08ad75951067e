"""Quality and CPU time on histories and related tables, beside TabularARGN, in one run.

    python benchmarks/linked.py SETS --scorer "python score_linked.py" cdnow=cdnow.dollar_value ...

SETS has a folder for each set, with schema.toml and the CSV files in train/. The scorer gets SET TWIN TABLE.COLUMN,
and prints a line of JSON. The generators private:EPSILON and random-links:EPSILON have a budget for each person, and
take the public schema of the set's name from schemas/.
"""

import argparse
import json
import shlex
import sys
import tempfile
from pathlib import Path

import pandas as pd
from run import HERE, PEERS, interpreter, last_json_line


def measure(generator, name, target, seed, options):
    folder = options.sets / name
    with tempfile.TemporaryDirectory() as twin:
        worker = [interpreter(generator, options.environments), HERE / "linked_worker.py", generator, folder, twin]
        threads = {"OMP_NUM_THREADS": "1"} if generator in PEERS else {}
        figures = last_json_line([*worker, str(seed), target], **threads)
        figures |= last_json_line([*shlex.split(options.scorer), folder, twin, target])
    return {"set": name, "generator": generator, **figures}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path)
    parser.add_argument("targets", nargs="+", metavar="SET=TABLE.COLUMN")
    parser.add_argument("--scorer", required=True)
    parser.add_argument("--generators", default="tabtwin,argn")
    parser.add_argument("--seeds", type=int, default=3, help="for tabtwin; a peer runs once")
    parser.add_argument("--environments", type=Path, default=HERE / ".venv-peers")
    options = parser.parse_args()
    results = []
    for name, target in (text.split("=", 1) for text in options.targets):
        for generator in options.generators.split(","):
            for seed in range(1 if generator in PEERS else options.seeds):
                results.append(measure(generator, name, target, seed, options))
                print(json.dumps(results[-1]), file=sys.stderr, flush=True)
    print(pd.DataFrame(results).groupby(["set", "generator"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
