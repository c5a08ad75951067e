# Each target sets up the environment that it needs. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
EXTRAS ?= test,stats,dask,analysis,postgres,mysql,duckdb
INSTALL ?= .venv/bin/pip install
PYTEST = .venv/bin/pytest -n 2 --dist worksteal -rfEs

.PHONY: demo test test-long test-databases test-applications lint

demo: .venv-demo/ready
	.venv-demo/bin/tabtwin demo

test: .venv/ready
	$(PYTEST)

test-long: .venv/ready
	POLARS_MAX_THREADS=2 $(PYTEST) -m long

# The oldest and the newest PostgreSQL of the manual, and MySQL where `make test` has MariaDB.
test-databases: .venv/ready .servers/postgresql-12 .servers/postgresql-18 .servers/mysql-server-8.4
	PATH="$(CURDIR)/.servers/postgresql-12/bin:$(CURDIR)/.servers/mysql-server-8.4/bin:$$PATH" \
		TABTWIN_TEST_ALL=1 .venv/bin/pytest -n 2 tests/databases
	PATH="$(CURDIR)/.servers/postgresql-18/bin:$$PATH" TABTWIN_TEST_ALL=1 .venv/bin/pytest -n 2 tests/databases

# Oscar and Wagtail, each on its twin. benchmarks/applications/run.py says what SERVER and BAKERYDEMO are.
test-applications: .venv/ready .venv-applications/ready
	.venv/bin/python benchmarks/applications/run.py $(SERVER) --python .venv-applications/bin/python --bakerydemo $(BAKERYDEMO)

.servers/postgresql-%:
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge postgresql=$* tzdata

.servers/mysql-server-%:
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge mysql-server=$*

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv-applications/ready: benchmarks/applications/requirements.txt
	$(PYTHON) -m venv .venv-applications
	.venv-applications/bin/pip install --quiet --requirement $<
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --editable ".[lint,$(EXTRAS)]"
	touch $@
