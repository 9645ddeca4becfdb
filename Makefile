PYTHON ?= python3
BIN := .venv/bin
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.14 --upgrade --refresh --no-annotate \
	--custom-compile-command "make requirements" pyproject.toml

.PHONY: run install test system-tests lint requirements

run: install
	$(BIN)/python manage.py serve --demo $(ARGS)

install: .venv/requirements.done

# One thread per worker: on data this small, thread pools only contend for the cores.
test: .venv/requirements-dev.done
	OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=worksteal \
		-m "not full_size" $(ARGS)

# UPLOADS=100 FUZZ_SECONDS=5 is the short form.
system-tests: .venv/requirements-dev.done
	$(BIN)/pytest --numprocesses=2 -m full_size
	$(BIN)/pytest --capture=no tests/system $(ARGS)

lint: .venv/requirements-dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

requirements: .venv/requirements-dev.done
	$(PIN) --output-file requirements.txt
	$(PIN) --extra dev --extra postgres --extra s3 --extra sso --constraint requirements.txt --output-file requirements-dev.txt

# Made anew when .python-version changes.
.venv/pyvenv.cfg: .python-version
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("heldout needs Python 3.14 or later: try make PYTHON=python3.14")'
	$(PYTHON) -m venv --clear .venv

.venv/%.done: %.txt .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
