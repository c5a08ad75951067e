"""Tables in parts, with the limits lowered so that small tables stand in for large ones."""

import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import fit, need_module, run, unpacked

import tabtwin
from tabtwin.files.text import reading
from tabtwin.io.cluster import OnWorkers
from tabtwin.tables import parts, sampling


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(parts, "PART_CELLS", 3_000)
    monkeypatch.setattr(reading, "READ_ONCE_BYTES", 1_000)
    monkeypatch.setattr(sampling, "MOST_ROWS", 1_000)


def wide_rare_table(rows=8_000):
    rng = np.random.default_rng(0)
    kind = rng.choice(["a", "b"], rows).astype(object)
    kind[rng.choice(rows, 6, replace=False)] = "rare"
    return pl.DataFrame({"kind": kind.astype(str), "x": rng.normal(50, 9, rows).round(1), "n": rng.poisson(4, rows)})


def write_folder(frame, name="folder"):
    Path(name).mkdir()
    for at, part in enumerate(frame.iter_slices(frame.height // 4)):
        part.write_parquet(f"{name}/part-{at}.parquet")
    return name


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("kind", ["csv", "folder", "frame"])
def test_a_large_table_is_sampled_with_a_notice_and_rare_categories_survive(kind):
    real = wide_rare_table()
    tabtwin.write(real, "t.csv")
    with pytest.warns(tabtwin.TabtwinWarning, match="random sample of 1,[0-2].. of the 8,000 rows"):
        model = fit({"csv": "t.csv", "folder": write_folder(real), "frame": real}[kind], "copula")
    drawn = model.sample(seed=0)
    assert (drawn.height, drawn.schema) == (8_000, real.schema)
    assert "rare" in set(drawn["kind"])
    assert drawn["x"].mean() == pytest.approx(50, abs=1.3)


SCHEMA = {
    "columns": {"kind": {"kind": "category"}, "x": {"kind": "number"}, "n": {"kind": "integer", "bounds": [0, 30]}}
}


@pytest.mark.parametrize("kind", ["csv", "folder"])
def test_a_private_fit_in_parts_uses_every_row_and_equals_one_in_memory(kind, request):
    tabtwin.write(wide_rare_table(), "t.csv")
    source = "t.csv" if kind == "csv" else write_folder(wide_rare_table())
    whole = unpacked(fit(source, "marginals", schema=SCHEMA, domain_from_data=False))
    request.getfixturevalue("small_limits")
    assert unpacked(fit(source, "marginals", schema=SCHEMA, domain_from_data=False)) == whole
    assert fit(source, "marginals").to_dict()["rows"] == pytest.approx(8_000, abs=20)


@pytest.mark.parametrize("name", ["twin.csv", "twin.parquet"])
def test_a_streamed_file_has_the_rows_of_one_sample(name, monkeypatch):
    model = fit(tabtwin.example_table(300), "copula")
    whole = model.sample(20_000, seed=0)
    monkeypatch.setattr("tabtwin.linked.row_sampling.CELLS_AT_ONCE", 1)
    model.write(name, 20_000, seed=0)
    assert tabtwin.read(name).equals(whole)
    assert whole["patient_id"].is_unique().all()


def test_the_workers_send_binagg_only_sums(monkeypatch):
    need_module("dask")
    import dask.dataframe

    sent, send = [], OnWorkers.map

    def recorded(self, work):
        for result in send(self, work):
            sent.append(np.size(result))
            yield result

    monkeypatch.setattr(OnWorkers, "map", recorded)
    real = wide_rare_table(40_000).to_pandas()
    columns = {"kind": {"values": ["a", "b"]}, "x": {"bounds": [0, 100]}, "n": {"bounds": [0, 30]}}
    options = {"schema": {"columns": columns}, "domain_from_data": False, "target": "x"}
    with dask.config.set({"dataframe.convert-string": False, "scheduler": "sync"}):
        in_parts = fit(dask.dataframe.from_pandas(real, 2), "binagg", **options)
    assert 0 < max(sent) < 4_000  # a part has 20,000 rows
    assert in_parts.sample(99, seed=0).equals(fit(real, "binagg", **options).sample(99, seed=0))


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two worker processes, all on loopback."""
    need_module("distributed")
    import distributed

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [
        *dask,
        "worker",
        address,
        *local,
        "--nthreads",
        "1",
        "--no-nanny",
        "--local-directory",
        tmp_path / "scratch",
    ]
    commands = [[*dask, "scheduler", "--port", str(port), *local], worker, worker]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    try:
        with distributed.Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield address, client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_gives_the_rows_of_a_local_run_even_when_a_worker_is_killed(cluster, monkeypatch):
    import dask.dataframe

    address, client, workers = cluster
    real = wide_rare_table()
    folder, private = write_folder(real), {"schema": SCHEMA, "domain_from_data": False}
    monkeypatch.setattr(parts, "PART_CELLS", 6_000)
    assert unpacked(fit(folder, "marginals", client=client, **private)) == unpacked(fit(folder, "marginals", **private))
    lazy = dask.dataframe.from_pandas(real.to_pandas(), 3)
    assert (
        fit(lazy, "copula", client=client)
        .sample(99, seed=0)
        .equals(fit(lazy.compute(scheduler="sync"), "copula").sample(99, seed=0))
    )
    assert run("fit", folder, "-o", "m.tabtwin", "--seed", 0, "--scheduler", address).exit_code == 0
    local = fit(folder).sample(600_000, seed=5)
    written_at_the_kill = []

    def kill_part_way():
        deadline = time.monotonic() + 120
        while not (written := list(Path().glob(".*tabtwin-part/part-*"))) and time.monotonic() < deadline:
            time.sleep(0.005)
        workers[0].kill()
        written_at_the_kill.extend(written)

    killer = threading.Thread(target=kill_part_way)
    killer.start()
    result = run("sample", "m.tabtwin", "-o", "twin.parquet", "--rows", 600_000, "--seed", 5, "--scheduler", address)
    killer.join()
    assert result.exit_code == 0
    assert 0 < len(written_at_the_kill) < len(list(Path("twin.parquet").iterdir()))
    assert tabtwin.read("twin.parquet").equals(local)
