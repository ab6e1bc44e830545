PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo demo-pynguin test test-slow lint docs setup

demo: .venv/.installed
	@examples/replay/demo.sh $(BIN)

demo-pynguin: .venv/.installed
	examples/demo.sh $(abspath $(BIN))

test: .venv/.developing
	$(BIN)/pytest -q -n 2

test-slow: .venv/.developing
	$(BIN)/pytest -q -n 2 --dist worksteal -m slow

# mypy and import-linter do not follow setuptools' mapping of folders, so they get a tree of links.
lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing/scate
	ln -sfn ../../../supervisor build/typing/scate/supervisor
	ln -sfn ../../../adapters build/typing/scate/adapters
	ln -sfn ../../../policies build/typing/scate/policies
	cd build/typing && ../../$(BIN)/mypy --strict --config-file ../../pyproject.toml -p scate
	cd build/typing && PYTHONPATH=. ../../$(BIN)/lint-imports --no-cache --no-logo --config ../../pyproject.toml

docs: .venv/.developing
	$(BIN)/python docs/settings.py

setup: .venv/.developing

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

# With pytest and Hypothesis, the demo fetches nothing, and its command to reproduce the bug works.
.venv/.installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable . pytest hypothesis
	touch $@

.venv/.developing: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	touch $@
