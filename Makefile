VENV ?= .venv
BIN := $(VENV)/bin
PY := $(BIN)/python
UV := build/uv/bin/uv
INSTALL = $(UV) pip install --quiet --system-certs --python $(PY)
DATA ?= ../shared/data

# The tests start many processes, each of which would otherwise recompile every library.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help sample install test lint format protos audit

help: ## List every target
	@grep -hE '^[a-z][a-z0-9-]*:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 22

# uv finds or downloads the Python in .python-version. It is bootstrapped outside this directory, where a
# version manager would otherwise require that Python to be installed already.
$(UV):
	cd / && python3 -m venv "$(CURDIR)/build/uv"
	build/uv/bin/python -m pip install --quiet uv

$(PY): | $(UV)
	$(UV) venv --quiet --system-certs --seed --python $$(cat .python-version) $(VENV)

$(VENV)/.base: pyproject.toml | $(PY) $(UV)
	$(INSTALL) --compile-bytecode -e .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(PY) $(UV)
	$(INSTALL) -e '.[dev]'
	@touch $@

sample: $(VENV)/.base ## Install, then assess the bundled image
	$(BIN)/wingice segment --sample --setup paper --lwc-g-m3 0.5 --mvd-um 20 --exposure-min 6 --out build/sample

install: $(VENV)/.dev ## Install everything for development and training

test: install ## Run the tests, in two processes (ARGS=)
	OMP_NUM_THREADS=1 $(PY) -m pytest -n 2 --dist loadfile $(ARGS)

lint: install ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install ## Format the code
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

protos: install ## Regenerate the gRPC stubs; then raise the grpcio and protobuf minimums to match them
	PATH="$(abspath $(BIN)):$$PATH" $(PY) -m grpc_tools.protoc -Iprotos --python_out=protos --grpc_python_out=protos \
		--mypy_out=protos --mypy_grpc_out=protos protos/wingice_protos/v1/ice.proto

audit: install ## Look up the installed packages in the public vulnerability database; fails if it cannot
	$(PY) -m pip list --format=freeze --exclude-editable | sed 's/+.*//' | \
		$(BIN)/pip-audit --strict --no-deps --disable-pip --requirement /dev/stdin

include make/*.mk
