"""Score the twin of one table against the two halves of the real one, with none of tabtwin's code.

    python benchmarks/score.py TRAIN.csv HOLDOUT.csv TWIN.csv TARGET

Prints Detector, Network, TSTR, Member and Pairs as a line of JSON. measures.py defines them.
"""

import argparse
import json

import measures
import pandas as pd


def score(train_file, holdout_file, twin_file, target):
    frames = [pd.read_csv(file, low_memory=False) for file in (train_file, holdout_file, twin_file)]
    train, holdout, twin = measures.comparable(frames)
    return {
        "Detector": measures.detector(holdout, twin),
        "Network": measures.network(holdout, twin),
        "TSTR": measures.tstr(train, holdout, twin, target),
        "Member": measures.member(train, holdout, twin),
        "Pairs": measures.pairs(holdout, twin),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("train_file", "holdout_file", "twin_file", "target"):
        parser.add_argument(name)
    figures = score(**vars(parser.parse_args()))
    print(json.dumps({name: round(value, 4) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
