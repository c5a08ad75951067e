"""Time and peak memory as tables grow. Each job runs in a process of its own.

python benchmarks/scale.py [rows] [columns] [stream] [regress] [dask] [histories] [related]
"""

import contextlib
import subprocess
import sys
import tempfile
import time

import numpy as np
import polars as pl
import psutil

import tabtwin


def table(rows, columns, seed=0):
    """Numbers, counts and categories that share a few factors."""
    rng = np.random.default_rng(seed)
    factors, made = rng.normal(size=(4, rows)), {}
    for at in range(columns):
        score = factors[at % 4] + 0.5 * factors[(at + 1) % 4] + rng.normal(size=rows)
        labels = pl.Series(list("abcde")).gather(np.digitize(score, [-1.5, -0.5, 0.5, 1.5]))
        made[f"c{at}"] = [np.exp(score / 2).round(3), (40 + 6 * score).astype(int), labels][at % 3]
    return pl.DataFrame(made)


def peak_memory(command, **settings):
    """The highest sum over a job and its helper processes, in bytes, read 10 times a second."""
    peak = 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **settings)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children()]))
        time.sleep(0.1)
    if process.wait():
        sys.exit(f"{command} failed")
    return peak


def timed(label, *arguments):
    start = time.perf_counter()
    peak = peak_memory([sys.executable, "-m", "tabtwin", *map(str, arguments)])
    print(f"{label:<36} {time.perf_counter() - start:7.1f} s {peak / 1e6:7.0f} MB", flush=True)


def made(name, rows, columns, seed):
    table(rows, columns, seed).write_parquet(name)
    return name


def whole_job(rows, columns):
    size, train, holdout = (
        f"{rows:,} x {columns}",
        made("t.parquet", rows, columns, 0),
        made("h.parquet", rows // 4, columns, 1),
    )
    timed(f"fit {size}", "fit", train, "-o", "m.tabtwin", "--seed", 0)
    timed(f"sample {size}", "sample", "m.tabtwin", "-o", "s.parquet")
    timed(f"audit {size}", "audit", train, "s.parquet", "--holdout", holdout, "--target", "c0")


def example_model():
    tabtwin.write(tabtwin.example_table(), "e.csv")
    timed("fit the example table", "fit", "e.csv", "-o", "e.tabtwin", "--seed", 0)
    return "e.tabtwin"


def stream():
    model = example_model()
    for name in ("s.csv", "s.parquet"):
        timed(f"sample 20,000,000 rows to {name}", "sample", model, "-o", name, "--rows", 20_000_000)
    print(
        "distinct identifiers:", pl.scan_parquet("s.parquet").select(pl.col("patient_id").n_unique()).collect().item()
    )


def long_table(people, length):
    rng = np.random.default_rng(0)
    rows = table(people * length, 5)
    return rows.with_columns(
        id=np.repeat(rng.permutation(people), length),
        sex=np.repeat(rng.choice(["F", "M"], people), length),
        day=rng.integers(1, 30, (people, length)).cumsum(axis=1).ravel(),
        c1=rows["c1"] + np.repeat(rng.integers(30, size=people), length),
    )


def histories():
    for people, length in [(2_000, 20), (200, 1_000), (100_000, 20)]:
        long_table(people, length).write_csv("h.csv")
        timed(f"fit {people:,} people of {length} rows", "fit", "h.csv", "-o", "h.tabtwin", "--person", "id")
        timed("sample 1,000,000 rows", "sample", "h.tabtwin", "-o", "s.parquet", "--rows", 1_000_000)
    timed("sample 10,000,000 rows", "sample", "h.tabtwin", "-o", "s.parquet", "--rows", 10_000_000)


def related():
    for people in (10_000, 100_000):
        tabtwin.write(tabtwin.example_tables(people), "shop")
        timed(f"fit a shop of {people:,} people", "fit", "shop", "-o", "shop.tabtwin", "--public", "products")
    for people in (100_000, 1_000_000):
        timed(f"sample {people:,} people", "sample", "shop.tabtwin", "-o", "twin", "--people", people)


def regress():
    rng = np.random.default_rng(0)
    x = rng.random((1_000_000, 12))
    y = x.sum(axis=1) + rng.normal(size=len(x))
    frame = pl.DataFrame(x).with_columns(y=pl.Series(y))
    bounds = dict.fromkeys(frame.columns, (0, 1)) | {"y": (-2, 14)}
    jobs = {"lstsq": lambda: np.linalg.lstsq(x, y)}
    for method in ("binagg", "ssp"):
        jobs[method] = lambda method=method: tabtwin.regress(frame, target="y", mu=1, bounds=bounds, method=method)
    seconds = {}
    for name, job in jobs.items():
        times = []
        for _ in range(3):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
        seconds[name] = np.median(times)
        print(f"{name:<8} {seconds[name]:.2f} s, {seconds[name] / seconds['lstsq']:.1f} times lstsq", flush=True)


def dask():
    from distributed import LocalCluster

    model = tabtwin.load(example_model())
    for workers in (1, 2):
        settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=workers, **settings) as cluster, cluster.get_client() as client:
            model.write(f"warm-{workers}.parquet", 50_000, client=client)
            start = time.perf_counter()
            model.write(f"rows-{workers}.parquet", 2_000_000, client=client)
            print(f"2,000,000 rows on {workers} worker(s): {time.perf_counter() - start:.1f} s", flush=True)


PARTS = {
    "rows": lambda: [whole_job(rows, 15) for rows in (100_000, 1_000_000)],
    "columns": lambda: [whole_job(10_000, columns) for columns in (20, 200)],
    "stream": stream,
    "histories": histories,
    "related": related,
    "regress": regress,
    "dask": dask,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
