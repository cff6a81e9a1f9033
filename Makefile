# Needs Python 3.14+, Rust and make. Every target sets up what it uses.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --locked --python $(PYTHON)

.PHONY: demo test stress lint format bench dist check-dist

demo: $(UV)
	$(RUN) groves demo

test: $(UV)
	cargo test --locked --workspace --exclude groves-bindings
	$(RUN) --group test pytest

stress: $(UV)
	cd tests && ../$(RUN) --group test python -m faults.runner 0 100000
	cd tests && ../$(RUN) --group test python -m faults.fuzzing 20000

lint: $(UV)
	cargo fmt --all --check
	$(RUN) --group lint cargo clippy --locked --workspace --all-targets -- -D warnings
	$(RUN) --group lint ruff format --check
	$(RUN) --group lint ruff check
	$(RUN) --group lint mypy
	$(RUN) --group lint python -m mypy.stubtest groves._core

format: $(UV)
	cargo fmt --all
	$(RUN) --group lint ruff check --select I --fix
	$(RUN) --group lint ruff format

# EconML stays out of the lock, where it would hold scikit-learn back.
bench: $(UV)
	$(RUN) --group bench --with econml python -m benches $(ARGS)

# The wheel is built from the source distribution, which proves that one complete.
dist: $(UV)
	CARGO_TARGET_DIR=$(CURDIR)/target $(UV) build --python $(PYTHON) --clear

check-dist: dist
	cd "$$(mktemp -d)" && $(CURDIR)/$(UV) run --no-project --isolated \
		--with $(CURDIR)/dist/*.whl groves demo

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.14,<0.15"
