"""Do real applications run on their twins? One `tabtwin synth` each, and then the application's own pages and code.

SERVER is the address of a PostgreSQL server, without a database. It needs the databases `oscar` and `wagtail`, as
django-oscar's sandbox and Wagtail's bakerydemo leave them. Those that end in `_twin` or `_copy` are dropped.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import psycopg

HERE = Path(__file__).resolve().parent
PASSWORD = "staging-only"
# Of Wagtail, the owner names the content that people wrote. The rest is as the output proposes.
CONTENT = {
    "oscar": "",
    "wagtail": "wagtailcore_page,wagtailcore_revision,wagtailimages_image,wagtaildocs_document,base_person",
}
SECRETS = {
    "oscar": "SELECT unnest(ARRAY[username, email, password]) FROM auth_user "
    "UNION SELECT session_key FROM django_session "
    "UNION SELECT unnest(ARRAY[key, email]) FROM customer_productalert UNION SELECT guest_email FROM order_order "
    "UNION SELECT partner_reference FROM payment_bankcard UNION SELECT reference FROM payment_source",
    "wagtail": "SELECT unnest(ARRAY[username, email, password]) FROM auth_user "
    "UNION SELECT form_data->>'your_email' FROM wagtailforms_formsubmission",
}


def timed(*command, **options):
    """Its output, and its seconds by the clock and of CPU time."""

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = time.perf_counter(), cpu()
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options)
    return done.stdout, time.perf_counter() - start[0], cpu() - start[1]


def emptied(server, name):
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"DROP DATABASE IF EXISTS {name}")
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


def proposed(tabtwin, source, content):
    draft = timed(tabtwin, "schema", source, *["--public", content] * bool(content))[0]
    tables = [part.partition("]")[0] for part in draft.split("\n[tables.") if "\n# public = true" in part]
    return ",".join(filter(None, [content, *tables]))


def leaks(source, name, texts):
    """A login of letters alone, such as `admin`, is also a word."""
    with psycopg.connect(source) as connection:
        real = {value for (value,) in connection.execute(SECRETS[name]) if value and not value.isalpha()}
    words = {word for text in texts for word in re.findall(r"[\w.@$+=/-]+", text)}
    return sorted(real & words)


def measure(name, options, folder):
    tabtwin = str(Path(sys.executable).with_name("tabtwin"))
    source = f"{options.server}/{name}"
    twin = emptied(options.server, f"{name}_twin")
    public = ["--public", proposed(tabtwin, source, CONTENT[name])]
    command = [tabtwin, "synth", source, "-o", twin, *public, "--dev-password", PASSWORD, "--seed", str(options.seed)]
    said, *seconds = timed(*command, cwd=folder)
    print(said)
    copy = emptied(options.server, f"{name}_copy")
    copying = timed("sh", "-c", 'pg_dump "$0" | psql -q "$1"', source, copy)[1]
    timed(tabtwin, "fit", source, "-o", "model.tabtwin", *public, "--effort", "fast", cwd=folder)
    with zipfile.ZipFile(folder / "model.tabtwin") as model:
        texts = [model.read(part).decode("latin-1") for part in model.namelist()]
    texts += [timed("pg_dump", twin)[0], (folder / f"{name}_twin.report.html").read_text()]
    found = leaks(source, name, texts)
    print(
        f"{name}: {seconds[0]:.0f} s, {seconds[1]:.0f} s of CPU time; pg_dump to psql {copying:.1f} s; leaks: {found}"
    )
    login = re.search(r"is_superuser: ([^,\s]+)", said)[1]
    check = [options.python, HERE / f"{name}_check.py", twin, login, PASSWORD]
    project = options.bakerydemo if name == "wagtail" else HERE
    return not (subprocess.run(check, cwd=project, check=False).returncode or found)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("server")
    parser.add_argument("--python", required=True, type=lambda path: Path(path).absolute(), help="with both installed")
    parser.add_argument("--bakerydemo", type=Path, help="a checkout of it")
    parser.add_argument("--only", choices=list(CONTENT))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = [measure(name, options, Path(folder)) for name in ([options.only] if options.only else CONTENT)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
