PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
export DO_NOT_TRACK := 1

# Programs that would conflict in one environment each get their own: requirements/NAME.in.
ENVS := $(patsubst requirements/%.in,.envs/%,$(wildcard requirements/*.in))
# dbt 1.12 installs without downloading a binary only if this dependency comes as a wheel.
WHEELS := --only-binary dbt-core-experimental-parser
LOCK := $(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate $(WHEELS)

.PHONY: test test-integration lint lock

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile

test-integration: $(VENV)/.dev $(ENVS)
	$(BIN)/pytest -n 2 --dist loadfile -m integration

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: $(VENV)/.dev
	$(LOCK) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(LOCK) pyproject.toml --extra duckdb -c requirements/dev.txt -o requirements/demo.txt
	for file in requirements/*.in; do $(LOCK) $$file -o $${file%.in}.txt || exit 1; done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-deps -r $<
	$(BIN)/python -m pip install -q --no-deps -e .
	touch $@

.envs/%: requirements/%.txt | $(VENV)/.dev
	$(BIN)/uv venv -q --clear --python $(BIN)/python $@
	$(BIN)/uv pip install -q --python $@ --no-deps $(WHEELS) -r $< || (rm -r $@; exit 1)
	touch $@
