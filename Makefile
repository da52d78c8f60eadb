# Hydra 1.3 does not start on Python 3.14.
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
READY := .venv/.installed
BENCH_READY := .venv/.bench-installed

.PHONY: demo test test-slurm test-widths validity lint format bench bench-features bench-gpu

demo: $(READY)
	$(BIN)/python launch.py +experiment=demo

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# Installs Debian's SLURM and runs a one-node cluster, so it needs root.
test-slurm: $(READY)
	OMP_NUM_THREADS=1 bash tests/slurm/with_cluster.sh $(BIN)/pytest -m slurm

# The paper's four models at their true widths: about 8 GB of memory.
test-widths: $(READY)
	$(BIN)/pytest -m widths -s

# How often the verdicts are right on planted models. `ARGS=--help` lists the options.
validity: $(READY)
	$(BIN)/python -m benchmarks.validity.run $(ARGS)

# mypy and import-linter cannot check a package whose folder has another name, so the root is linked under its own.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/diagram_probe" && cd "$$links" && \
	"$(CURDIR)/$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" -p diagram_probe && \
	"$(CURDIR)/$(BIN)/lint-imports" --config "$(CURDIR)/pyproject.toml" --no-cache --no-logo

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# ARGS picks rows and sizes, as in `make bench ARGS="states --images 8"`. `ARGS=--help` lists them.
bench: $(BENCH_READY)
	$(BIN)/python -m benchmarks.run $(ARGS)

bench-features: $(READY)
	$(BIN)/python -m benchmarks.features $(ARGS)

bench-gpu: $(READY)
	$(BIN)/python -m benchmarks.gpu $(ARGS)

$(BENCH_READY): $(READY)
	$(BIN)/pip install --editable '.[bench]'
	touch $@

$(READY): pyproject.toml
	@test -n "$(PYTHON)" || { echo "Python 3.11, 3.12 or 3.13 is needed: make PYTHON=/path/to/python"; exit 1; }
	@PYTHON="$(PYTHON)" bash .ci/setup
	touch $@
