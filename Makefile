# Each target sets up what it needs, given Rust, Python and a C compiler.

PYTHON ?= python3
BENCH_ARGS ?=
PYTEST_ARGS ?=
FIPY_ARGS ?=
MINUTES ?= 60
SOAK_ARGS ?=
DEVICES ?= cuda:0,opencl:0

BIN := .venv/bin
BUILDER := .venv/builder.stamp
TOOLS := .venv/tools.stamp
INSTALLED := .venv/fusewise.stamp

# Directories are listed too, so that deleting a file also causes a rebuild.
SOURCES := Cargo.toml Cargo.lock $(wildcard crates/*/Cargo.toml crates/*/build.rs crates/model/hardware/*) \
	$(shell find crates/*/src python -name __pycache__ -prune -o ! -name '*.so' -print)

# Where the dev group puts NVIDIA's run-time compiler, which the tests use with no GPU.
NVRTC = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/nvidia/cuda_nvrtc/lib

export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: install demo docs lint test dist

install: $(INSTALLED)

demo: $(INSTALLED)
	@$(BIN)/python examples/demo.py

docs: $(INSTALLED)
	$(BIN)/python -m tools.list_functions

lint: $(TOOLS)
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict python

test: $(INSTALLED) $(TOOLS)
	LD_LIBRARY_PATH="$(NVRTC)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" cargo test --workspace
	$(BIN)/python -m pytest tests $(PYTEST_ARGS)

# A wheel for this Python, and a source distribution. On Linux, Zig links the wheel against glibc 2.17.
dist: $(BUILDER)
	$(BIN)/python -m pip install --quiet --group dist
	rm -f dist/fusewise-*
	$(BIN)/maturin sdist --out dist
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/maturin build --release --locked --strip --out dist \
		--interpreter $(BIN)/python $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)

# Longer tests.
.PHONY: test-devices test-fipy test-scale test-memory test-dist test-arm check-platforms soak fuzz-mri card

# Every workload and more random programs, on one OpenCL device and on two.
test-devices: $(INSTALLED) $(TOOLS)
	FUSEWISE_TEST_ROUNDS=2 $(BIN)/python -m pytest tests/test_devices.py $(PYTEST_ARGS)

# FiPy's own tests and examples, with and without fusewise.fipy.install().
test-fipy: $(INSTALLED) $(TOOLS)
	$(BIN)/python -m tools.fipy_suite $(FIPY_ARGS)

# Arrays of more than 2^31 elements, and loops of a million steps.
test-scale: $(INSTALLED) $(TOOLS)
	$(BIN)/python -m pytest -rP tests/long_scale.py $(PYTEST_ARGS)

# The unsafe code and the generated kernels under AddressSanitizer.
test-memory: $(TOOLS)
	tools/test_memory.sh $(BIN)/python $(PYTEST_ARGS)

test-dist: dist
	$(BIN)/python -m pytest tests/distribution.py $(PYTEST_ARGS)

test-arm:
	tools/cross.sh arm

check-platforms:
	tools/cross.sh check

# Fresh random programs on every back end.
soak: $(INSTALLED) $(TOOLS)
	$(BIN)/python tests/soak.py --minutes $(MINUTES) $(SOAK_ARGS)

# The readers of sequences and phantoms, on a hundred times as many mutated files as `make test` tries.
fuzz-mri:
	FUSEWISE_TEST_ROUNDS=100 cargo test -p fusewise-mri --test mri fuzzing

# The tests, a benchmark and a sweep of tiles on a real GPU.
card: $(INSTALLED) $(TOOLS)
	benchmarks/card.sh $(DEVICES) $(BENCH_ARGS)

# Benchmarks.
.PHONY: peers bench bench-sweep bench-programs bench-model bench-profiling
.PHONY: bench-fipy bench-mri bench-cluster bench-interrupts bench-import

# The tools that `make bench` races. They take several gigabytes.
peers: $(BUILDER)
	$(BIN)/python -m pip install --quiet --group peers

bench: $(INSTALLED)
	@$(BIN)/python -m benchmarks.run $(BENCH_ARGS)

bench-sweep: $(INSTALLED)
	@$(BIN)/python -m benchmarks.sweep $(BENCH_ARGS)

bench-programs: $(INSTALLED)
	@$(BIN)/python -m benchmarks.scripts $(BENCH_ARGS)

bench-model: $(INSTALLED)
	@$(BIN)/python -m benchmarks.model_error $(BENCH_ARGS)

bench-profiling: $(INSTALLED)
	@$(BIN)/python -m benchmarks.profiling $(BENCH_ARGS)

bench-fipy: $(INSTALLED) $(TOOLS)
	@$(BIN)/python -m benchmarks.fipy_steps $(BENCH_ARGS)

bench-mri: $(INSTALLED) $(TOOLS)
	@$(BIN)/python -m benchmarks.mri $(BENCH_ARGS)

bench-cluster: $(INSTALLED) $(TOOLS)
	@$(BIN)/python -m benchmarks.cluster $(BENCH_ARGS)

bench-interrupts: $(INSTALLED)
	@$(BIN)/python -m benchmarks.interrupts $(BENCH_ARGS)

bench-import: $(INSTALLED)
	@$(BIN)/python -m benchmarks.importing

# pip reads dependency groups from 25.1 on.
$(BUILDER): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --group build numpy
	touch $@

$(TOOLS): $(BUILDER)
	$(BIN)/python -m pip install --quiet --group dev
	touch $@

# Without build isolation, cargo sees the same interpreter each time and rebuilds only what changed.
$(INSTALLED): $(BUILDER) $(SOURCES)
	@echo "Building fusewise in release mode; the first build takes a few minutes."
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m pip install --quiet --no-build-isolation .
	touch $@
