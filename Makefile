# Each target installs what it needs. CMakeLists.txt has the build itself.

BUILD ?= build
CMAKE_FLAGS ?=
C_FILES = $(shell find cli examples include probe src tests -name '*.[ch]')
CORES = $(shell getconf _NPROCESSORS_ONLN)

.PHONY: all engines demo test sanitize lint format bench gpu-bundle clean

all: engines
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) --target snug_command

engines:
	@scripts/packages.sh build
	@scripts/engines.sh

demo: all
	$(BUILD)/snug demo

test: engines
	@scripts/packages.sh test
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSNUG_TESTS=ON $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --parallel $(CORES) --output-on-failure
	SNUG_BUILD=$(BUILD) /usr/bin/python3 -m pytest -q -rs tests/cli

sanitize:
	$(MAKE) test BUILD=$(BUILD)/sanitize CMAKE_FLAGS="-DSNUG_SANITIZE=ON $(CMAKE_FLAGS)"

lint:
	@scripts/packages.sh build test lint
	@scripts/venv.sh lint scripts/lint-requirements.txt
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSNUG_TESTS=ON $(CMAKE_FLAGS) >/dev/null
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	@echo clang-tidy && printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(CORES) -n 1 clang-tidy --quiet -p $(BUILD) --extra-arg=-fno-caret-diagnostics
	.deps/lint/bin/ruff check .
	.deps/lint/bin/ruff format --check .
	.deps/lint/bin/mypy

format:
	@scripts/packages.sh lint
	@scripts/venv.sh lint scripts/lint-requirements.txt
	@clang-format -i $(C_FILES)
	@.deps/lint/bin/ruff format --quiet .

# `make bench ONLY="speed scaling"` runs just those. The peers are the same wheels that snug loads.
bench: all
	@scripts/packages.sh bench
	@scripts/venv.sh bench bench/requirements.txt
	PYTHONPATH=.deps/engines .deps/bench/bin/python -u -m bench $(ONLY)

gpu-bundle: all
	@scripts/packages.sh test
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSNUG_TESTS=ON $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) --target gpu_ops
	@scripts/bundle.sh $(BUILD)

clean:
	rm -rf $(BUILD)
