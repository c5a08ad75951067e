"""What the experiments share: the public tables, and where the results go."""

import argparse
import warnings
from pathlib import Path

import matplotlib as mpl
import pandas as pd

import tabtwin

mpl.use("Agg")
warnings.simplefilter("ignore", tabtwin.TabtwinWarning)

ADULT = ["age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation", "relationship"]
ADULT += ["race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "income"]
FILES = {"Adult": "adult.data", "Bank": "bank-full.csv", "Credit": "crx.data", "Heart": "processed.cleveland.data"}


def arguments(description, *, data=True):
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument(
            "data", type=Path, help="a folder with the public tables, under their publishers' file names"
        )
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    return options


def read(folder, name):
    frame = tabtwin.read(folder / FILES.get(name, name))
    frame = pd.DataFrame(frame.to_dict(as_series=False))
    return frame.set_axis(ADULT, axis=1) if name == "Adult" else frame


def show(table, options, name):
    table.to_csv(options.out / f"{name}.csv")
    print(f"\n{name}\n{table.round(3).to_string()}", flush=True)


def save(figure, options, name):
    figure.tight_layout()
    figure.savefig(options.out / f"{name}.png", dpi=80)
