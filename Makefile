# The everyday verbs. CMake does the building; everything that is made lies under build/.

PYTHON ?= python3
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
FUZZERS ?= onnx compiled tensors
FUZZ_SECONDS ?= 60

# ONNX Runtime, the oracle and peer, would report its use.
export ORT_DISABLE_TELEMETRY := 1

VENV := build/venv/bin
SANITIZERS := address,undefined,float-cast-overflow
CHECKED := -DGRAFT_TESTS=ON -DGRAFT_WERROR=ON
C_FILES := $(shell find include src cli plugins python standin examples tests bench -name '*.[ch]' 2>/dev/null)
CTEST := ctest --parallel $(JOBS) --output-on-failure --no-tests=error --progress --test-dir
PYTEST := OMP_NUM_THREADS=1 $(VENV)/python -m pytest
# The tests leave their models here, for the fuzzers to start from.
SEEDS := $(CURDIR)/build/seeds
ORT_HEADERS := build/onnxruntime/include

.PHONY: all demo test test-c test-sanitized test-threads test-python test-clients lint \
        format bench install clean checked coverage packages test-packages sanitized seeds \
        test-fuzz fuzz test-models stand-in
.NOTPARALLEL:

all:
	@scripts/install-packages build
	@test -f build/build.ninja || cmake -S . -B build -G Ninja
	cmake --build build --parallel $(JOBS)

# Adds the stand-in for ONNX Runtime's C library, which is built against that library's header.
stand-in: $(ORT_HEADERS)
	@scripts/install-packages build
	cmake -S . -B build -G Ninja
	cmake --build build --parallel $(JOBS)

$(ORT_HEADERS):
ifneq ($(shell command -v micromamba),)
	micromamba create -qy -p $(CURDIR)/$(@D) -c conda-forge --no-deps 'onnxruntime-cpp=*=*cpu'
else
	@echo "The stand-in is left out: install micromamba, or set ONNXRUNTIME_INCLUDE_DIR." >&2
endif

demo: all
	build/graft run examples/demo/shapes.onnx -i examples/demo/circle.png --labels examples/demo/labels.txt
	build/examples/demo examples/demo/shapes.onnx

test: lint test-c test-sanitized test-threads test-python test-fuzz

# The same build as `all`, with the C tests, and with warnings as errors.
checked: $(ORT_HEADERS)
	@scripts/install-packages build test
	cmake -S . -B build -G Ninja $(CHECKED)
	cmake --build build --parallel $(JOBS)

sanitized: checked
	cmake -S . -B build/asan -G Ninja $(CHECKED) -DGRAFT_SANITIZE=$(SANITIZERS)
	cmake --build build/asan --parallel $(JOBS)

test-c: checked | $(SEEDS)/models
	GRAFT_SEEDS=$(SEEDS)/models $(CTEST) build

# A sanitizer must not end the command with 1, which tests of bad input expect.
test-sanitized: sanitized build/venv/ready
	$(CTEST) build/asan
	GRAFT_COMMAND=build/asan/graft ASAN_OPTIONS=exitcode=70 UBSAN_OPTIONS=exitcode=70 \
	    $(PYTEST) -n $(JOBS) tests/onnx/test_backend.py::test_graft_test tests/cli \
	    tests/runtime/test_starvation.py

test-threads: checked
	cmake -S . -B build/tsan -G Ninja $(CHECKED) -DGRAFT_SANITIZE=thread
	cmake --build build/tsan --parallel $(JOBS) --target runtime_server standin_layer
	$(CTEST) build/tsan -R 'runtime_server|standin_layer'

coverage: checked build/venv/ready
	cmake -S . -B build/coverage -G Ninja $(CHECKED) -DCMAKE_C_FLAGS=--coverage
	cmake --build build/coverage --parallel $(JOBS)
	find build/coverage -name '*.gcda' -delete
	$(CTEST) build/coverage
	GRAFT_BUILD=build/coverage $(PYTEST) -n $(JOBS) --ignore tests/project/test_structure.py \
	    -k "not static_link"
	$(VENV)/gcovr build/coverage --filter src/ --merge-lines --txt build/coverage.txt \
	    --gcov-ignore-parse-errors all --print-summary --fail-under-line 90

test-python: checked build/venv/ready | $(SEEDS)/models
	GRAFT_SEEDS=$(SEEDS)/models $(PYTEST) -n $(JOBS)

$(SEEDS)/models $(SEEDS)/tensors:
	mkdir -p $@

seeds: $(if $(wildcard $(SEEDS)/tensors),,test-c test-python) build/venv/ready | $(SEEDS)/tensors
	$(VENV)/python tests/support/seeds.py $(SEEDS)/models $(SEEDS)/tensors

# Every seed, and then mutants from a fixed stream. An input that fails is left in build/asan.
test-fuzz: sanitized seeds
	build/asan/tests/fuzz/fuzz_onnx 5000 build/asan/failed.onnx $(SEEDS)/models
	build/asan/tests/fuzz/fuzz_compiled 5000 build/asan/failed.graft $(SEEDS)/models
	build/asan/tests/fuzz/fuzz_tensors 5000 build/asan/failed.tensor $(SEEDS)/tensors

# libFuzzer, for FUZZ_SECONDS each. Its corpora and what it finds stay in build/fuzz.
fuzz: seeds
	@scripts/install-packages fuzz
	cmake -S . -B build/fuzz -G Ninja -DGRAFT_TESTS=ON -DCMAKE_C_COMPILER=clang \
	    -DGRAFT_SANITIZE=$(SANITIZERS),fuzzer-no-link
	cmake --build build/fuzz --parallel $(JOBS) --target fuzzers
	for name in $(FUZZERS); do \
	    mkdir -p build/fuzz/corpus/$$name && \
	    build/fuzz/tests/fuzz/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
	        -max_len=131072 -len_control=0 -artifact_prefix=build/fuzz/$$name- -print_final_stats=1 \
	        build/fuzz/corpus/$$name $(SEEDS)/$$([ $$name = tensors ] && echo tensors || echo models) \
	        || exit; \
	done

# Published models, which come from the Hugging Face hub.
test-models: checked build/venv/ready
	$(PYTEST) -m download

test-clients: stand-in build/clients-venv/ready
	@scripts/install-packages clients
	build/clients-venv/bin/python -m pytest -m '' tests/python/test_clients.py \
	    tests/python/test_onnxruntime_imports.py tests/python/test_ray.py
	build/clients-venv/bin/python -m bench clients

include platforms/platforms.mk

packages: stand-in $(addprefix platform-,$(WHEELS) musl)
	@scripts/install-packages package
	rm -rf dist
	$(PACKAGING)/python -m build --sdist --no-isolation
	cpack --config build/CPackConfig.cmake -B build/deb
	mv build/deb/*.deb dist
	cp $(WHEELS:%=$(PLATFORMS)/%/dist/*.whl) dist
	x86_64-linux-gnu-strip -o dist/graft-$(VERSION)-linux-x86_64 $(PLATFORMS)/musl/build/graft

test-packages: packages build/venv/ready
	$(PYTEST) -m heavy tests/project/test_packages.py

lint: checked build/venv/ready
	@echo clang-format; clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/mypy
	$(VENV)/python scripts/tidy.py build

format: build/venv/ready
	@echo clang-format; clang-format -i $(C_FILES)
	$(VENV)/ruff format

bench: build/bench-venv/ready all
	build/bench-venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps openvino
	build/bench-venv/bin/python -m bench $(BENCH)

install: all
	cmake --install build --prefix $(PREFIX)

clean:
	rm -rf build dist

build/venv/ready: tests/requirements.txt
build/clients-venv/ready: tests/requirements-clients.txt
build/packaging-venv/ready: scripts/requirements-packaging.txt
build/bench-venv/ready: bench/requirements.txt
# Built by GCC 12, llama.cpp's AMX kernels stop at an illegal instruction.
ifeq ($(shell uname -m),x86_64)
NO_AMX := -mno-amx-tile -mno-amx-int8 -mno-amx-bf16
build/bench-venv/ready: export CFLAGS += $(NO_AMX)
build/bench-venv/ready: export CXXFLAGS += $(NO_AMX)
endif
build/venv/ready build/clients-venv/ready build/bench-venv/ready build/packaging-venv/ready:
	@scripts/install-packages build test
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
