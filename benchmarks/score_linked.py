"""Score the twin of histories or related tables against two halves of the real people, with none of tabtwin's code.

    python benchmarks/score_linked.py SET TWIN TABLE.COLUMN

SET is laid out as linked.py says, and the folder TWIN has the same files as its train/. Prints a line of JSON:

    People  The detector, on each person's row with a summary of all rows below it.
    Rows    The detector, on each row of the largest child table beside its parent and the row before.
    Counts  The KS distance between the numbers of children that a parent has, at the worst link.
    TSTR    For TABLE.COLUMN: of a person from their summary, and of a child from its parent and the row before.
    Member  The nearest-row attack, on the people's summaries.
    Broken  Repeated keys, and links to no row.
"""

import argparse
import json
import tomllib
from pathlib import Path

import measures
import pandas as pd
from linked_tables import read_sides
from scipy.stats import ks_2samp


def rows_to_detect(side, table):
    rows, parents, previous = side.with_past(table)
    # Trees cannot subtract, so they are given each step.
    steps = rows.select_dtypes("number") - previous.select_dtypes("number")
    return pd.concat([rows, parents, previous.add_suffix(" before"), steps.add_suffix(" step")], axis="columns")


def rows_to_predict(side, table, column):
    rows, parents, previous = side.with_past(table)
    return pd.concat([rows[column], parents, previous.add_suffix(" before")], axis="columns")


def worst_counts(holdout, twin):
    return max(
        ks_2samp(holdout.child_counts(real), twin.child_counts(made), method="asymp").statistic
        for real, made in zip(holdout.private_links, twin.private_links, strict=True)
    )


def score(folder, twin_folder, target):
    schema = tomllib.loads((folder / "schema.toml").read_text())
    train, holdout, twin = sides = read_sides(schema, [folder / "train", folder / "holdout", twin_folder])
    people = [side.with_descendants(side.person) for side in sides]
    largest = max(train.private_links, key=lambda link: len(link.rows)).child
    table, _, column = target.partition(".")
    tasks = people if table == train.person else [rows_to_predict(side, table, column) for side in sides]
    return {
        "People": measures.detector(*people[1:]),
        "Rows": measures.detector(rows_to_detect(holdout, largest), rows_to_detect(twin, largest)),
        "Counts": worst_counts(holdout, twin),
        "TSTR": measures.tstr(*tasks, column),
        "Member": measures.member(*people),
        "Broken": twin.repeated_keys + sum(link.orphans for link in twin.links),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="SET")
    parser.add_argument("twin_folder", type=Path, metavar="TWIN")
    parser.add_argument("target", metavar="TABLE.COLUMN")
    figures = score(**vars(parser.parse_args()))
    print(json.dumps({name: round(value, 4) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
