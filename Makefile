PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/docsieve fetch demo --out out/demo/data
	$(BIN)/docsieve train out/demo/data --out out/demo/model --preset fast
	$(BIN)/docsieve classify out/demo/model out/demo/data/test.parquet --out out/demo/classified --reclassify

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest
