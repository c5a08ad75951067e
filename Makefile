# Each target sets up the environment that it needs. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
EXTRAS ?= test,stats,dask,analysis,postgres,mysql,duckdb

.PHONY: demo test lint

demo: .venv-demo/ready
	.venv-demo/bin/tabtwin demo

test: .venv/ready
	.venv/bin/pytest -n 2 --dist loadfile -rfEs

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable ".[lint,$(EXTRAS)]"
	touch $@
