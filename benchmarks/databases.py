"""Time and memory from PostgreSQL to PostgreSQL, beside psql's \\copy of the same rows.

Usage: python benchmarks/databases.py [ROWS]. It starts a server of its own, and needs psql and psutil.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from database_servers import Database, postgres_server

TABLES = """
CREATE TABLE customers (id int {key}, email text NOT NULL, tier varchar(8) NOT NULL, age smallint, joined date);
CREATE TABLE orders (
  id bigint {key}, customer_id int NOT NULL {link}, placed timestamptz NOT NULL, state varchar(10) NOT NULL,
  items smallint CHECK (items > 0), total numeric(10,2), gift boolean
);
"""
ROWS = """
SELECT setseed(0);
INSERT INTO customers SELECT i, 'user' || i || '@mail.test',
  (ARRAY['basic', 'plus', 'gold'])[1 + (3 * random() ^ 2)::int % 3],
  18 + 60 * random(), '2020-01-01'::date + (900 * random())::int FROM generate_series(1, {people}) i;
INSERT INTO orders SELECT i, 1 + floor({people} * random()),
  date_trunc('second', timestamptz '2023-01-01' + random() * interval '700 days'),
  (ARRAY['shipped', 'open', 'returned'])[1 + (3 * random() ^ 3)::int % 3], 1 + 6 * random() ^ 2, 5 + 300 * random() ^ 3,
  random() < 0.1 FROM generate_series(1, {orders}) i;
ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer_id) REFERENCES customers;
VACUUM ANALYZE;
"""
COPY = """
import sys, time, tabtwin
read, write = tabtwin.read, tabtwin.write
start = time.perf_counter()
tables = read(sys.argv[1])
middle = time.perf_counter()
write(tables, sys.argv[2])
print(middle - start, time.perf_counter() - middle)
"""


def measured(*command):
    """Seconds, the peak of its processes together in MB, and the output."""
    start = time.perf_counter()
    peak = 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            time.sleep(0.05)
        assert process.returncode == 0
        return time.perf_counter() - start, peak / 1e6, process.stdout.read()


def main(rows):
    with postgres_server("max_wal_size=4GB") as port, tempfile.TemporaryDirectory() as folder:

        def empty(key="", link=""):
            database = Database.new("postgres", port)
            database.run(TABLES.format(key=key, link=link) + "CHECKPOINT")
            return database

        def psql(database, way):
            commands = [f"-c\\copy {name} {way} '{folder}/{name}' csv" for name in ("customers", "orders")]
            return measured("psql", "-q", database, *commands)[0]

        source = empty()
        source.run(ROWS.format(people=rows // 20, orders=rows - rows // 20))
        out = psql(source, "TO")
        # With no key or link in the target, the server's own work hides least of tabtwin's.
        into = psql(empty(), "FROM")
        _, peak, times = measured(sys.executable, "-c", COPY, source, empty())
        read, write = map(float, times.split())
        print(f"read: {read:.1f} s, {read / out:.2f} times psql's {out:.1f} s")
        print(f"write: {write:.1f} s, {write / into:.2f} times psql's {into:.1f} s")
        print(f"both: {(read + write) / (out + into):.2f} times, with all rows held: {peak:,.0f} MB", flush=True)
        target = empty("PRIMARY KEY", "REFERENCES customers")
        synth = ("-m", "tabtwin", "synth", source, "-o", target, "--person", "customers", "--seed", 0)
        seconds, peak, said = measured(sys.executable, *synth, "--report", f"{folder}/report.html")
        print(f"{said}synth with its audit, into tables with keys and links: {seconds:.0f} s, {peak:,.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
