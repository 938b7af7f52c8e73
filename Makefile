PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Tests and benchmarks use the public data if it lies beside the checkout.
export GPUCLUST_DATA ?= $(abspath $(wildcard ../shared/data))
# Where these are set they pin OpenBLAS to old kernels, and the peers run slow.
FULL_SPEED := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

.PHONY: demo test drop-in lint compare asv asv-check regress history gpu-check

demo: $(VENV)/package
	mkdir -p build
	$(BIN)/gpuclust fit examples/penguins.csv --truth species -o build/penguins.csv --report build/penguins.html
	@echo "The report is build/penguins.html"

test: $(VENV)/tools
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 $(ARGS)

drop-in: $(VENV)/tools
	$(BIN)/python -m tests.dropin $(ARGS)

lint: $(VENV)/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

compare: $(VENV)/peers
	$(FULL_SPEED) $(BIN)/python -m bench.compare $(ARGS)

asv: $(VENV)/tools
	cd bench && $(abspath $(BIN))/asv machine --yes && \
	$(abspath $(BIN))/asv run --python=same --set-commit-hash $$(git rev-parse HEAD) $(ARGS)

asv-check: $(VENV)/tools
	cd bench && $(abspath $(BIN))/asv check --python=same

BASE ?= main
regress: $(VENV)/tools
	$(BIN)/python -m bench.regress $(BASE) HEAD $(ARGS)

history: $(VENV)/tools
	cd bench && $(abspath $(BIN))/asv publish
	@echo "The pages are in bench/.asv/html"

# Installs nothing: a GPU host is often offline.
gpu-check:
	$(PYTHON) -m bench.gpu_check $(ARGS)

$(VENV)/package: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/tools: $(VENV)/package requirements-dev.txt
	$(BIN)/python -m pip install -q -r requirements-dev.txt
	touch $@

$(VENV)/peers: $(VENV)/package bench/requirements.txt
	-$(BIN)/python -m pip install -q -r bench/requirements.txt
	touch $@
