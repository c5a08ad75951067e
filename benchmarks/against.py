"""CPU time and peak memory beside an earlier commit, in one run.

    python benchmarks/against.py COMMIT TRAIN.csv HOLDOUT.csv TARGET [--only audit,read]

Each job runs in a fresh process, for the two versions in turn, and the medians are shown. Imports are timed too.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from scale import peak_memory, table

import tabtwin

ROOT = Path(__file__).resolve().parents[1]
CSV_ROWS = 2_000_000
LARGE_ROWS = 1_000_000
COMMAND = ["-m", "tabtwin"]


def jobs(options):
    """The interpreter's arguments for each job."""
    real = ["--holdout", options.holdout, "--target", options.target]
    large = ["large.parquet", "large-twin.parquet", "--holdout", "large-holdout.parquet", "--target", "c0"]
    return {
        "fit": [*COMMAND, "fit", options.train, "-o", "fitted.tabtwin", "--seed", "0"],
        "sample": [*COMMAND, "sample", "fitted.tabtwin", "-o", "sampled.csv", "--rows", "200000"],
        "audit": [*COMMAND, "audit", options.train, "twin.csv", *real],
        "read": ["-c", "import tabtwin; tabtwin.read('long.csv')"],
        "large-audit": [*COMMAND, "audit", *large],
    }


def prepare(options, folder):
    model = tabtwin.fit(options.train, seed=0)
    model.write(folder / "twin.csv", seed=0)
    texts = pl.read_csv(options.train, infer_schema=False)
    texts.sample(CSV_ROWS, with_replacement=True, seed=0).write_csv(folder / "long.csv")
    table(LARGE_ROWS, 15, 0).write_parquet(folder / "large.parquet")
    table(LARGE_ROWS, 15, 1).write_parquet(folder / "large-twin.parquet")
    table(LARGE_ROWS // 4, 15, 2).write_parquet(folder / "large-holdout.parquet")
    return model


def measure(arguments, source, folder):
    start = os.times()
    environment = os.environ | {"PYTHONPATH": str(source)}
    peak = peak_memory([sys.executable, *map(str, arguments)], cwd=folder, env=environment)
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system, peak / 1e6


def compare(name, arguments, sources, repeats):
    """`sources` maps each version's code to its folder of work, the earlier one first."""
    runs = [[measure(arguments, source, folder) for source, folder in sources.items()] for _ in range(repeats)]
    seconds = [statistics.median(run[version][0] for run in runs) for version in (0, 1)]
    megabytes = [statistics.median(run[version][1] for run in runs) for version in (0, 1)]
    print(
        f"{name:<12} {seconds[0]:6.1f} to {seconds[1]:6.1f} CPU s ({seconds[1] / seconds[0]:.2f} times), "
        f"{megabytes[0]:5.0f} to {megabytes[1]:5.0f} MB",
        flush=True,
    )


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments, seed=2)
    return time.process_time() - start


def completion(model):
    """`complete` over `sample`, with each column known alone, and with random sets of columns."""
    rows = model.sample(seed=1)
    sampling = statistics.median(cpu_seconds(model.sample) for _ in range(5))
    names = pl.Series(rows.columns)
    sets = {1: [[name] for name in names]}
    for size in sorted({2, 3, len(names) // 2, len(names) - 1}):
        sets[size] = [names.sample(size, seed=seed).to_list() for seed in range(5)]
    for size, chosen in sets.items():
        ratios = [cpu_seconds(model.complete, rows[known]) / sampling for known in chosen]
        print(f"complete from {size:>2} columns: median {statistics.median(ratios):.1f}, worst {max(ratios):.1f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("train", type=os.path.abspath)
    parser.add_argument("holdout", type=os.path.abspath)
    parser.add_argument("target")
    parser.add_argument("--only", default="fit,sample,audit,read,large-audit,complete", help="sample needs fit")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    wanted = options.only.split(",")
    with tempfile.TemporaryDirectory() as scratch:
        earlier = Path(scratch, "earlier")
        current = Path(scratch, "current")
        subprocess.run(["git", "clone", "--quiet", ROOT, earlier], check=True)
        subprocess.run(["git", "checkout", "--quiet", options.commit], cwd=earlier, check=True)
        current.mkdir()
        model = prepare(options, current)
        for path in current.iterdir():
            (earlier / path.name).symlink_to(path)
        sources = {earlier / "src": earlier, ROOT / "src": current}
        for name, arguments in jobs(options).items():
            if name in wanted:
                compare(name, arguments, sources, options.repeats)
        if "complete" in wanted:
            completion(model)


if __name__ == "__main__":
    main()
