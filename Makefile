# Every target makes what it needs inside this folder. Only Python 3.11+ must be there already.
PYTHON ?= python3
VENV ?= .venv-make
# Passed on to pytest, as in: make test ARGS="-m r -x"
ARGS ?=

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: example vignettes test lint clean

example: $(VENV)/has-report
	$(BIN)/python examples/quickstart.py

vignettes: $(VENV)/has-vignettes
	$(BIN)/python vignettes/render.py

test: $(VENV)/has-test
	$(BIN)/python tests/with_r.py $(ARGS)

# mypy finds a package by its folder's name, so it reads r_bridge through a link.
lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p $(VENV)/typed
	ln -sfn "$(CURDIR)/r_bridge" $(VENV)/typed/ficpy_r_bridge
	MYPYPATH=$(VENV)/typed $(BIN)/mypy --package ficpy --package ficpy_r_bridge
	$(BIN)/lint-imports --no-cache

clean:
	rm -rf .venv-make .venv-oldest .r-env analysis.html vignettes/html

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ficpy needs Python 3.11 or later. Name one, as in: make $(MAKECMDGOALS) PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(addprefix $(VENV)/has-,report vignettes test lint): $(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch $@
