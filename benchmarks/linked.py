"""Quality and CPU time on histories and related tables, beside TabularARGN. score_linked.py gives the quality.

    python benchmarks/linked.py SETS cdnow=cdnow.dollar_value oulad=students.passed ...
    python benchmarks/linked.py SETS sepsis bank ...

SETS has a folder for each set:

    NAME/schema.toml  For a history, `person` and `order`. For related tables, `person`, and each table's `key` and
                      any `links`, `order` and `public`.
    NAME/train/       TABLE.csv for each table, with all rows of a random half of the people. A public table is whole.
    NAME/holdout/     The same for the other people.

A history is one table, with the name of its set. Its numbers are rounded to four decimals, and its dates are like
1997-01-12. Its training people are the first half, as pandas' `sample(frac=1, random_state=0)` shuffles their keys.

    cdnow    CDNOW's purchases. The person is customer_id, and the order is date.
    nlswork  Stata's nlswork. The person is idcode, and the order is year.
    pbcseq   pbcseq of R's survival package. The person is id, and the order is day.

A set with no target is an event log, and score_events.py gives its quality. It is such a history with the columns
person, time, label and perhaps value, and its schema makes the first an identifier and the label a category.

    sepsis     The Sepsis Cases log: case, time, activity, and a lab result.
    diagnoses  The eICU demo's diagnosis: stay, offset and diagnosis string.
    bank       Berka's trans as below: account, date, the type with its operation and symbol, and amount.
    grocery    The first five weeks of The Complete Journey: household, time, product type and sales value.

linked_set.py splits related tables, by their schema in schemas/:

    oulad    studentInfo, studentRegistration and studentAssessment as students, registrations and results, for the
             students who enrolled once; also assessments and courses. In place of final_result, passed says whether
             it is Pass or Distinction. The registrations lose code_module and code_presentation.
    berka    All eight tables, with only the first 49,102 rows of trans, which reach March 1994.
    eicu     The demo's hospital, patient, diagnosis and vitalAperiodic.

The generators private:EPSILON and random-links:EPSILON have a budget for each person, and take the public schema of
the set's name from schemas/.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
import score_events
import score_linked
from run import HERE, PEERS, interpreter, last_json_line


def measure(generator, name, target, seed, options):
    folder = options.sets / name
    with tempfile.TemporaryDirectory() as twin:
        worker = [interpreter(generator, options.environments), HERE / "linked_worker.py", generator, folder, twin]
        threads = {"OMP_NUM_THREADS": "1"} if generator in PEERS else {}
        times = last_json_line([*worker, str(seed), target], **threads)
        scores = score_linked.score(folder, Path(twin), target) if target else score_events.score(folder, Path(twin))
        return {"set": name, "generator": generator, **scores, **times}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path)
    parser.add_argument("targets", nargs="+", metavar="SET[=TABLE.COLUMN]")
    parser.add_argument("--generators", default="tabtwin,argn")
    parser.add_argument("--seeds", type=int, default=3, help="for tabtwin; a peer runs once")
    parser.add_argument("--environments", type=Path, default=HERE / ".venv-peers")
    options = parser.parse_args()
    results = []
    for name, _, target in (text.partition("=") for text in options.targets):
        for generator in options.generators.split(","):
            for seed in range(1 if generator in PEERS else options.seeds):
                results.append(measure(generator, name, target, seed, options))
                print(json.dumps(results[-1]), file=sys.stderr, flush=True)
    print(pd.DataFrame(results).groupby(["set", "generator"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
