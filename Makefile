PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
export DO_NOT_TRACK := 1

# Programs that would conflict in one environment each get their own: requirements/NAME.in.
ENVS := $(patsubst requirements/%.in,.envs/%,$(wildcard requirements/*.in))
# Servers that Debian lacks come from conda-forge: requirements/NAME.conda.
ENVS += $(patsubst requirements/%.conda,.envs/%,$(wildcard requirements/*.conda))
# dbt 1.12 installs without downloading a binary only if this dependency comes as a wheel.
WHEELS := --only-binary dbt-core-experimental-parser
LOCK := $(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate $(WHEELS)
# The tests of a file share dbt runs, so each file stays with one worker.
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-integration lint bench docs lock

# Five of the example's days hold a fault, so `build` rightly exits 1. The gate then shows that it worked.
demo: $(VENV)/.demo
	@echo "Building the example's fortnight. dbt's own output goes to logs/dbt.log."
	@$(BIN)/evidence_tool build --partition 2026-04-06..2026-04-19 --promote -- --log-level none || test $$? = 1
	@echo
	@$(BIN)/evidence_tool gate fct_orders daily_revenue --partition 2026-04-17 --strict
	@echo
	@$(BIN)/python examples/dashboard.py
	@echo
	@$(BIN)/dbt docs generate --quiet
	@echo "Open these in a browser:"
	@$(BIN)/evidence_tool report
	@$(BIN)/evidence_tool lineage view --partition 2026-04-17 --no-open

test: $(VENV)/.dev
	$(PYTEST)

test-integration: $(VENV)/.dev $(ENVS)
	$(PYTEST) -m integration

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each is run even if an earlier one misses its target.
bench: $(VENV)/.dev .envs/colibri
	$(BIN)/python -m compileall -q evidence_tool
	status=0; for name in build help generate nights gate service recall long_range dispatch lineage columns ranges pages checks profiles promotion prune; do $(BIN)/python -m benchmarks.$$name || status=1; done; exit $$status

docs: $(VENV)/.dev
	$(BIN)/python -m tests.support.reference > docs/commands.md
	$(BIN)/mkdocs build

lock: $(VENV)/.dev
	$(LOCK) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(LOCK) pyproject.toml --extra duckdb --group build -c requirements/dev.txt -o requirements/demo.txt
	for file in requirements/*.in; do $(LOCK) $$file -o $${file%.in}.txt || exit 1; done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	@echo "Installing $< into $(VENV). This takes a minute or two, once."
	@$(BIN)/python -m pip install -q --no-deps -r $<
	@$(BIN)/python -m pip install -q --no-deps --no-build-isolation -e .
	@$(BIN)/python -m compileall -q evidence_tool
	@touch $@

.envs/%: requirements/%.txt | $(VENV)/.dev
	$(BIN)/uv venv -q --clear --python $(BIN)/python $@
	$(BIN)/uv pip install -q --python $@ --no-deps $(WHEELS) -r $< || (rm -r $@; exit 1)
	touch $@

.envs/%: requirements/%.conda
	rm -rf $@
	micromamba create -q -y -p $(abspath $@) --override-channels -c conda-forge $(shell cat $<) || (rm -rf $@; exit 1)
	touch $@
