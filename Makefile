# The usual commands. CMake does the work: pass it options as CMAKE_FLAGS="-DNAME=VALUE".
BUILD ?= build
PREFIX ?= /usr/local
QUICK ?= OFF
JOBS ?= $(shell nproc)
EXAMPLES := $(basename $(notdir $(wildcard examples/*.cu)))

.PHONY: all configure test demo bench sanitize tsan lint install clean

all: configure
	cmake --build $(BUILD) -j $(JOBS)

configure:
	@scripts/setup.sh
	@cmake -S . -B $(BUILD) -G Ninja -DWORKMEM_QUICK=$(QUICK) $(CMAKE_FLAGS)

test: all
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error
	@if [ ! -f $(BUILD)/workmem.pc ]; then \
	    echo "Ran on the CPU simulator. Skipped: what needs a CUDA toolkit or a GPU."; \
	elif gpu=$$(nvidia-smi -L 2>/dev/null); then echo "Ran on the CPU simulator and on $$gpu."; \
	else echo "Ran on the CPU simulator. Skipped: what needs a GPU."; fi

demo: configure
	cmake --build $(BUILD) -j $(JOBS) --target demo_programs
	@set -e; for name in $(EXAMPLES); do printf '\n== %s\n' $$name; $(BUILD)/examples/$$name; done
	@if [ -f $(BUILD)/workmem.pc ]; then printf '\n== workmem inspect\n'; \
	    $(BUILD)/workmem inspect examples/inspect/kernels.cu; fi

bench: all
	@test -x $(BUILD)/wm-bench || { echo "The benchmark needs a CUDA toolkit and a GPU."; exit 1; }
	$(BUILD)/wm-bench $(CASES)

sanitize:
	$(MAKE) BUILD=build-small CMAKE_FLAGS="-DWORKMEM_SMALL=ON $(CMAKE_FLAGS)"
	scripts/sanitize.sh build-small

# gcc 12's ThreadSanitizer cannot start under the address randomisation of recent kernels.
tsan: configure
	cmake --build $(BUILD) -j $(JOBS) --target tsan_programs
	$(shell setarch -R true && echo setarch -R) \
	    ctest --test-dir $(BUILD) -j $(JOBS) -C tsan -L tsan --output-on-failure --no-tests=error

lint: configure
	@scripts/setup.sh --lint
	scripts/lint.sh $(BUILD) $(FILES)

# This uses the build that `make` has configured, or else one of the library and the command alone.
# It writes nothing outside that folder and the prefix: not to the compilers' cache, nor to /tmp.
install: CONFIGURED = $(wildcard $(BUILD)/workmem.pc)
install: FOLDER = $(BUILD)$(if $(CONFIGURED),,/install)
install: NO_TESTS = -DWORKMEM_DEVELOP=OFF -DWORKMEM_COMMAND=ON -DCMAKE_BUILD_TYPE=Release
install: export CCACHE_DISABLE = 1
install: export TMPDIR = $(abspath $(BUILD))
install:
	@scripts/setup.sh --check
	@mkdir -p $(BUILD)
	@cmake -S . -B $(FOLDER) -G Ninja $(if $(CONFIGURED),,$(NO_TESTS)) $(CMAKE_FLAGS)
	cmake --build $(FOLDER) -j $(JOBS) --target workmem_libraries command
	cmake --install $(FOLDER) --prefix "$(PREFIX)"

clean:
	rm -rf $(BUILD)
