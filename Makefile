# Each target installs what it needs. CMakeLists.txt has the build itself.

BUILD ?= build
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
C_FILES = $(shell find cli examples include probe src tests -name '*.[ch]')
SHELL_FILES = .ci/run $(shell find deploy scripts tests -name '*.sh')
CORES = $(shell getconf _NPROCESSORS_ONLN)

.PHONY: all engines demo install deb wheel test sanitize sanitize-threads fuzz test-packages test-aarch64 \
	test-deploy test-pytorch lint format bench bench-autogluon bench-statsforecast gpu-cost gpu-bundle clean

# CMake remembers SNUG_TESTS, which compiles in the asserts, so each target that ships a library turns it off.
all: engines
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSNUG_TESTS=OFF $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) --target snug_command

engines:
	@scripts/packages.sh build
	@scripts/engines.sh

demo: all
	$(BUILD)/snug demo

# `make install PREFIX=~/.local` needs no root. DESTDIR is honoured.
install: engines
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSNUG_TESTS=OFF -DCMAKE_INSTALL_PREFIX=$(PREFIX) \
		-DSNUG_ZSH_FOLDER=site-functions $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) --target installed_files
	cmake --install $(BUILD) --strip
	@if [ -z "$(DESTDIR)" ] && [ -w /etc/ld.so.cache ]; then /sbin/ldconfig; fi

deb: engines
	@scripts/packages.sh deb
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSNUG_TESTS=OFF -DCMAKE_INSTALL_PREFIX=/usr \
		-DSNUG_ZSH_FOLDER=vendor-completions $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) --target installed_files
	cd $(BUILD) && rm -f snug_*.deb && cpack

# auditwheel copies in the libraries that libsnug links to.
wheel:
	@scripts/packages.sh build wheel
	@scripts/venv.sh wheel scripts/wheel-requirements.txt
	rm -rf $(BUILD)/wheels
	.deps/wheel/bin/pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
		--config-settings build-dir=$(BUILD)/for_wheel --wheel-dir $(BUILD)/wheels/plain .
	PATH="$(CURDIR)/.deps/wheel/bin:$$PATH" auditwheel repair --wheel-dir $(BUILD)/wheels $(BUILD)/wheels/plain/*.whl

test: engines
	@scripts/packages.sh test
	@scripts/venv.sh python tests/python/requirements.txt
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSNUG_TESTS=ON $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --parallel $(CORES) --output-on-failure
	SNUG_BUILD=$(BUILD) OMP_WAIT_POLICY=passive /usr/bin/python3 -m pytest -q -rs --numprocesses $(CORES) tests/cli
	SNUG_BUILD=$(BUILD) $(PYTHON_VARIABLES) .deps/python/bin/python -m pytest -q -rs --numprocesses $(CORES) \
		tests/python --ignore tests/python/with_pytorch

# Python is not built with the sanitisers, so theirs must be its first library. It frees little at exit.
# Their guess at where a loaded library keeps its thread-local data can be wrong, and then crashes the leak check.
sanitize:
	ASAN_OPTIONS=intercept_tls_get_addr=0 \
	$(MAKE) test BUILD=$(BUILD)/sanitize CMAKE_FLAGS="-DSNUG_SANITIZE=ON $(CMAKE_FLAGS)" \
		PYTHON_VARIABLES="LD_PRELOAD=$$($(CC) -print-file-name=libasan.so):libstdc++.so.6 ASAN_OPTIONS=detect_leaks=0"

# The unit tests and a job of each kind under ThreadSanitizer, which cannot be combined with the other sanitisers.
# test_faults is left out: it repeats one-thread jobs thousands of times, which would take minutes.
sanitize-threads:
	@scripts/packages.sh build test
	@cmake -S . -B $(BUILD)/threads -G Ninja --log-level=WARNING -DSNUG_TESTS=ON -DSNUG_SANITIZE_THREADS=ON \
		-DSNUG_ENGINES_DIR=/nonexistent $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD)/threads --target race_checks
	env -u SNUG_REQUIRE_ENGINES ctest --test-dir $(BUILD)/threads -R '^test_' -E test_faults \
		--parallel $(CORES) --output-on-failure
	SNUG_BUILD=$(BUILD)/threads /usr/bin/python3 -m pytest -q tests/cli/races.py

# A seeded pass. `make fuzz SECONDS_EACH=600 ONLY="table config"` searches those for longer, from a new seed.
fuzz:
	@scripts/packages.sh build fuzz
	@cmake -S . -B $(BUILD)/fuzz -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang -DSNUG_SANITIZE=ON \
		-DSNUG_FUZZ=ON -DSNUG_ENGINES_DIR=/nonexistent >/dev/null
	@cmake --build $(BUILD)/fuzz --target fuzzers
	SECONDS_EACH=$(SECONDS_EACH) scripts/fuzz.sh $(BUILD)/fuzz $(ONLY)

test-packages: deb wheel
	scripts/try_packages.sh $(BUILD)

# The wheels at hand are for this machine, so the tests of XGBoost and LightGBM skip.
test-aarch64: all
	@scripts/packages.sh test aarch64
	@cmake -S . -B $(BUILD)/aarch64 -G Ninja --log-level=WARNING --toolchain $(CURDIR)/cmake/aarch64.cmake \
		-DSNUG_TESTS=ON -DSNUG_ENGINES_DIR=/nonexistent $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD)/aarch64
	scripts/test_aarch64.sh $(BUILD)

# PyTorch is too large a download for `make test`.
test-pytorch: engines
	@scripts/packages.sh test
	@scripts/pytorch_env.sh
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSNUG_TESTS=ON $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) --target snug_command embed_images gpu_ops gpu_options
	SNUG_BUILD=$(BUILD) OMP_NUM_THREADS=1 .deps/pytorch/bin/python -m pytest -q -rs --numprocesses 2 \
		tests/python/with_pytorch

test-deploy: all
	@scripts/packages.sh test deploy
	@scripts/venv.sh deploy scripts/deploy-requirements.txt
	SNUG_BUILD=$(BUILD) /usr/bin/python3 -m pytest -q -rs tests/deploy

lint:
	@scripts/packages.sh build test lint
	@scripts/venv.sh lint scripts/lint-requirements.txt
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSNUG_TESTS=ON $(CMAKE_FLAGS) >/dev/null
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	@echo clang-tidy && printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(CORES) -n 1 clang-tidy --quiet -p $(BUILD) --extra-arg=-fno-caret-diagnostics
	shellcheck $(SHELL_FILES)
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
	@scripts/venv.sh statsforecast bench/statsforecast-requirements.txt
	PYTHONPATH=.deps/engines .deps/bench/bin/python -u -m bench $(ONLY)

# About half an hour, which is why `make bench` reads the losses from bench/autogluon.json. AutoGluon starts Ray, whose
# servers listen on every interface, so it gets a network of its own with only loopback.
bench-autogluon:
	@scripts/packages.sh bench
	@scripts/venv.sh autogluon bench/autogluon-requirements.txt
	unshare --map-root-user --net sh -c 'ip link set lo up && exec .deps/autogluon/bin/python -u -m bench.autogluon_peer'

# The same for statsforecast's scores, in bench/statsforecast.json.
bench-statsforecast:
	@scripts/packages.sh bench
	@scripts/venv.sh statsforecast bench/statsforecast-requirements.txt
	OMP_NUM_THREADS=1 .deps/statsforecast/bin/python -u -m bench.statsforecast_peer

# `make gpu-cost ONLY=large_lstm EACH=1` shows each launch of that net. CHECK=1 fails if a count has grown.
gpu-cost: engines
	@scripts/packages.sh test
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSNUG_TESTS=ON $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) --target snug_command fake_cuda
	/usr/bin/python3 -m bench.gpu_cost $(ONLY) --build $(BUILD) $(if $(EACH),--verbose) \
		$(if $(CHECK),--check) $(if $(SAVE),--save)

gpu-bundle: all
	@$(MAKE) --no-print-directory gpu-cost ONLY= EACH= >/dev/null
	@cmake --build $(BUILD) --target gpu_ops gpu_options
	@scripts/bundle.sh $(BUILD)

clean:
	rm -rf $(BUILD)
