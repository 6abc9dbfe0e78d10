# The verbs for other systems, which the Makefile includes. Each platform has a folder with its
# tools, its libraries in root/, graft's build/, and `graft`, a script that starts the command.

PLATFORMS := build/platforms
PACKAGING := $(CURDIR)/build/packaging-venv/bin
WHEELS := x86_64 aarch64 windows
VERSION := $(shell sed -n 's/.*define GRAFT_VERSION "\(.*\)"/\1/p' include/graft/graft.h)

tag_x86_64 := manylinux_2_28_x86_64
tag_aarch64 := manylinux_2_28_aarch64
tag_windows := win_amd64
command_windows := graft.exe
targets_macos := graft_static demo
LIBRARIES := nanopb xxhash zlib jansson
PLUGIN_LIBRARIES := pcre2 utf8proc libstb libjpeg-turbo libpng1.6 libwebp openjpeg2 tiff
KERNEL_TESTS := tests/cpu tests/ops/test_sampling.py
QUANTISED_TESTS := tests/cpu/test_int8_kernels.py tests/cpu/test_narrow.py \
                   tests/passes/test_int8_passes.py tests/passes/test_precision.py

.PHONY: test-platforms test-neon $(addprefix test-,$(WHEELS) musl macos) \
        $(addprefix platform-,$(WHEELS) musl macos)
.PRECIOUS: $(PLATFORMS)/%/ready

$(PLATFORMS)/sources/ready: platforms/fetch-sources
	@scripts/install-packages build platforms
	platforms/fetch-sources $(@D)
	@touch $@

$(PLATFORMS)/%/ready: platforms/set-up platforms/build-libraries $(PLATFORMS)/sources/ready \
                      build/packaging-venv/ready
	platforms/set-up $* $(@D) $(PACKAGING)/../lib/*/site-packages/ziglang/zig
	platforms/build-libraries $(PLATFORMS)/sources $(@D) $(LIBRARIES) \
	    $(if $(filter $*,$(WHEELS)),cmocka $(PLUGIN_LIBRARIES))
	@touch $@

# $(call starter,PLATFORM,PROGRAM)
starter = printf '\#!/bin/sh\nexec "%s" "%s" "$$@"\n' "$(CURDIR)/$(PLATFORMS)/$(1)/run" \
              "$(CURDIR)/$(PLATFORMS)/$(1)/$(2)" >$(PLATFORMS)/$(1)/graft && \
          chmod +x $(PLATFORMS)/$(1)/graft

# A wheel, in the platform's dist/. The tests see it as pip installs it, in a folder of an awkward
# name. Debian's Wine lacks functions that numpy 2 calls.
$(addprefix platform-,$(WHEELS)): platform-%: $(PLATFORMS)/%/ready $(ORT_HEADERS)
	rm -rf $(PLATFORMS)/$*/dist $(PLATFORMS)/$*/site*
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PACKAGING)/python -m build --wheel --no-isolation \
	    --outdir $(PLATFORMS)/$*/dist -Cbuild-dir=$(PLATFORMS)/$*/build \
	    -Ccmake.toolchain-file=$(CURDIR)/$(PLATFORMS)/$*/toolchain.cmake \
	    -Ccmake.define.GRAFT_TESTS=ON -Ccmake.define.GRAFT_WERROR=ON \
	    -Cwheel.tags=cp311-abi3-$(tag_$*)
	$(PACKAGING)/pip install --quiet --disable-pip-version-check --no-compile --only-binary :all: \
	    --python-version 3.11 --platform $(tag_$*) --platform $(subst _2_28,2014,$(tag_$*)) \
	    --target "$(PLATFORMS)/$*/site é 模" $(PLATFORMS)/$*/dist/*.whl 'numpy<2'
	@$(call starter,$*,site é 模/graft/bin/$(or $(command_$*),graft))

platform-musl platform-macos: platform-%: $(PLATFORMS)/%/ready
	cmake -S . -B $(PLATFORMS)/$*/build -G Ninja -DGRAFT_WERROR=ON -DGRAFT_CORE_ONLY=ON \
	    --toolchain $(CURDIR)/$(PLATFORMS)/$*/toolchain.cmake
	cmake --build $(PLATFORMS)/$*/build --parallel $(JOBS) --target graft $(targets_$*)
	@$(call starter,$*,build/graft)

# $(call on_platform,PLATFORM) comes before the tests' names.
on_platform = GRAFT_PLATFORM=$(PLATFORMS)/$(1) GRAFT_COMMAND=$(PLATFORMS)/$(1)/graft \
              $(PYTEST) -n $(JOBS) -m 'not download' tests/platforms

$(addprefix test-,$(WHEELS)): test-%: platform-% all build/venv/ready
	cmake --build $(PLATFORMS)/$*/build --parallel $(JOBS)
	$(CTEST) $(PLATFORMS)/$*/build -R '^(ops|standin)_'
	$(call on_platform,$*)

# QEMU's own core has every extension, Neoverse N1 the dot product alone, and Cortex-A72 none.
test-neon: platform-aarch64 all build/venv/ready
	export GRAFT_EMULATED=$(PLATFORMS)/aarch64/graft && \
	    $(PYTEST) -n $(JOBS) $(KERNEL_TESTS) $(filter-out tests/cpu/%,$(QUANTISED_TESTS)) && \
	    QEMU_CPU=neoverse-n1 $(PYTEST) -n $(JOBS) $(QUANTISED_TESTS) && \
	    QEMU_CPU=cortex-a72 $(PYTEST) -n $(JOBS) $(QUANTISED_TESTS)

test-musl: platform-musl all build/venv/ready
	$(call on_platform,musl)

# Nothing here can run it.
test-macos: platform-macos

test-platforms: $(addprefix test-,$(WHEELS) musl macos)
