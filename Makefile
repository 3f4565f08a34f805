VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
# A file's tests share trained fixtures, and the cluster's, which take longest, come early.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: install demo lint quick test

install: .venv/installed

.venv/installed: pyproject.toml .python-version
	@$(PYTHON) -V 2>/dev/null | grep -qF "Python $(VERSION)." || { echo "docsieve needs Python $(VERSION): run 'uv python install $(VERSION)', or pass PYTHON=/path/to/python$(VERSION)." >&2; exit 1; }
	$(BIN)/python -V 2>/dev/null | grep -qF "Python $(VERSION)." || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/docsieve fetch demo --out out/demo/data
	$(BIN)/docsieve train out/demo/data --out out/demo/model --preset fast
	$(BIN)/docsieve classify out/demo/model out/demo/data/test.parquet --out out/demo/classified --reclassify

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

quick: lint
	$(PYTEST) -m "not ray and not slow"

test: lint
	$(PYTEST)
