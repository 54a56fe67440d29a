# The project's everyday commands, over CMake. `make help` lists them.
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
export CMAKE_GENERATOR ?= Ninja
export PIP_DISABLE_PIP_VERSION_CHECK = 1
export PIP_ROOT_USER_ACTION = ignore

# CMAKE_ARGS reaches every build, the Python package's too. A build folder remembers its options.
export CMAKE_ARGS
check: override CMAKE_ARGS += -DSTRIDEWISE_WERROR=ON

# $(call configure,FOLDER,OPTIONS), $(call run_ctest,FOLDER) and $(call run_pytest,ENVIRONMENT)
configure = cmake -S . -B $(1) --log-level=WARNING $(CMAKE_ARGS) $(2)
run_ctest = cd $(1) && ctest -j $(JOBS) --output-on-failure --no-tests=error --timeout 300
# OpenMP's idle threads would spin, and take the cores of the other workers.
run_pytest = OMP_WAIT_POLICY=passive $(1)/bin/python -m pytest -q -n $(JOBS) --dist worksteal
EVERYTHING = -DSTRIDEWISE_TESTS=ON -DSTRIDEWISE_EXAMPLES=ON -DSTRIDEWISE_BENCH=ON
ALONE = $(patsubst %,-DSTRIDEWISE_%=OFF,ZLIB JANSSON)
SANITIZED = -DSTRIDEWISE_WERROR=ON -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="-O1 -g1"
configure_asan = CC=clang $(call configure,build/asan,$(EVERYTHING) $(SANITIZED)) \
                 -DSTRIDEWISE_SANITIZE=address,undefined -DSTRIDEWISE_FUZZ=ON

# The C tests that start threads of their own, as FOLDER/NAME.
THREADED = $(shell grep -l pthread_create tests/*/test_*.c | sed 's,tests/\(.*/\)test_\(.*\)\.c,\1\2,')
# Those that run under qemu: all that reach the kernels, less those that fork amid threads, which
# crashes qemu itself.
EMULATED = $(filter-out %_threads,$(subst /test_,/,$(patsubst tests/%.c,%,$(wildcard \
           tests/kernels/test_*.c tests/loop/test_*.c)))) \
           $(addprefix ops/,convolution elementwise layers reductions spatial)
# $(call targets_of,TESTS) and $(call only,TESTS), for CMake and for ctest
targets_of = $(addprefix test_,$(subst /,_,$(1)))
only = -R "^($$(echo $(1) | tr ' ' '|'))$$"
# The Python tests that also run with the oldest PyTorch and NumPy.
OLDEST = $(patsubst %,tests/differential/test_%.py,checker doctor doctor_crashes doctor_harm \
         doctor_costs doctor_operands doctor_origins backward_hooks compiled graphs releases) \
         $(patsubst %,tests/python/test_%.py,exchange explain files)
ENVIRONMENTS = .venv .peers .oldest .frameworks $(addprefix build/python,3.12 3.14 3.14t)
PACKAGED := $(shell find $(wildcard CMakeLists.txt pyproject.toml cmake include src cli python) \
                         -name __pycache__ -prune -o -print)

.NOTPARALLEL:
.PHONY: all demo test check bench wheel install clean help everything test-c test-python lint asan tsan \
        coverage differential frameworks oldest fuzz emulated musl macos packages environments

all: needs-build ## build the libraries and the program, build/stridewise
	$(call configure,build)
	cmake --build build -j $(JOBS)

demo: needs-build ## show an explained failure, its fix and the speed of the copy
	$(call configure,build,-DSTRIDEWISE_EXAMPLES=ON)
	cmake --build build -j $(JOBS) --target example_demo
	@build/examples/demo

test: test-c test-python ## run the C tests and the Python tests

check: test lint asan fuzz tsan emulated musl macos differential frameworks oldest packages ## run every check but coverage

bench: needs-build .frameworks/installed ## run the benchmarks, or ONLY a section's, and rewrite docs/performance.md
	$(call configure,build,-DSTRIDEWISE_BENCH=ON)
	cmake --build build -j $(JOBS) --target bench_copy
	.frameworks/bin/python bench/report.py $(if $(ONLY),"$(ONLY)")

wheel: .venv/ready ## build an sdist and a self-contained wheel, in dist/
	.venv/bin/pip install -q -r scripts/packagers.txt
	rm -rf dist build/bare-wheel
	.venv/bin/python -m build -q --sdist --wheel -C cmake.define.STRIDEWISE_BUNDLE=ON -o build/bare-wheel
	PATH="$$PWD/.venv/bin:$$PATH" auditwheel repair -w dist build/bare-wheel/*.whl
	mv build/bare-wheel/*.tar.gz dist

install: all ## install the headers, the libraries and the program under PREFIX
	cmake --install build --prefix "$(PREFIX)"

clean: ## remove build/, keeping the Python environments
	rm -rf build

help: ## list these commands
	@awk -F ':.*## ' 'NF == 2 && !/^\t/ { printf "make %-13s %s\n", $$1, $$2 }' Makefile

test-c: everything ## run the C tests
	$(call run_ctest,build)

test-python: everything .venv/installed ## test the Python package, the docs and the installation
	$(call run_pytest,.venv)

lint: needs-check everything .venv/installed ## run the linters and check the layering
	.venv/bin/pip install -q -r scripts/linters.txt
	JOBS=$(JOBS) scripts/lint.sh

asan: needs-check ## run the C tests under ASan and UBSan, built by clang without a warning
	$(configure_asan)
	cmake --build build/asan -j $(JOBS)
	$(call run_ctest,build/asan)

fuzz: needs-check ## fuzz the operations and each parser under ASan and UBSan, for FUZZ_SECONDS
	$(configure_asan)
	cmake --build build/asan -j $(JOBS) --target fuzzers
	printf '%s\n' $(basename $(notdir $(wildcard fuzz/*.c))) | \
	    xargs -n 1 -P $(JOBS) fuzz/run.sh build/asan $(FUZZ_SECONDS)

tsan: needs-check ## run the C tests that start threads under TSan, built by gcc
	CC=gcc $(call configure,build/tsan,-DSTRIDEWISE_TESTS=ON $(SANITIZED)) -DSTRIDEWISE_SANITIZE=thread
	cmake --build build/tsan -j $(JOBS) --target $(call targets_of,$(THREADED))
	$(call run_ctest,build/tsan) $(call only,$(THREADED))

emulated: export FEWER_CASES = 1
emulated: needs-check everything ## test the kernels under qemu, on Arm and on x86-64 without AVX2
ifeq ($(shell uname -sm),Linux x86_64)
	$(call configure,build/arm,-DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake $(ALONE) -DSTRIDEWISE_TESTS=ON)
	cmake --build build/arm -j $(JOBS) --target $(call targets_of,$(EMULATED))
	$(call run_ctest,build/arm) $(call only,$(EMULATED))
	$(call run_ctest,build) -C emulated $(call only,$(addprefix old-x86/,$(EMULATED:ops/convolution=)))
else
	@echo "Nothing was emulated: that is done on x86-64 Linux only."
endif

musl: export FEWER_CASES = 1
musl: needs-check ## run the C tests with musl in place of glibc
ifeq ($(shell uname -s),Linux)
	$(call configure,build/musl,-DCMAKE_TOOLCHAIN_FILE=cmake/musl.cmake $(ALONE) $(EVERYTHING)) \
	    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="-O1 -DNDEBUG"
	cmake --build build/musl -j $(JOBS)
	$(call run_ctest,build/musl)
else
	@echo "Nothing was built with musl: that is done on Linux only."
endif

# Python's headers are the same for every 64-bit Unix, as far as the stable ABI goes.
macos: export PATH := $(CURDIR)/build/zig/ziglang:$(PATH)
macos: export ZIG_GLOBAL_CACHE_DIR = $(CURDIR)/build/zig/cache
macos: needs-check build/zig/ready .peers/ready ## compile and link for macOS on Arm, and run nothing
	$(call configure,build/macos,-DCMAKE_TOOLCHAIN_FILE=cmake/macos.cmake $(ALONE)) \
	    -DCMAKE_C_COMPILER_LAUNCHER= -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-g0 \
	    -DSTRIDEWISE_PYTHON=ON -DPython_EXECUTABLE="$$PWD/.peers/bin/python" \
	    -DPython_INCLUDE_DIR="$$(echo "$$PWD"/.peers/include/python3.*)"
	cmake --build build/macos -j $(JOBS)

coverage: needs-test ## fail unless the C tests run 90% of the lines of src/
	CC=gcc $(call configure,build/coverage,-DSTRIDEWISE_TESTS=ON -DCMAKE_BUILD_TYPE=Debug) \
	    -DCMAKE_C_FLAGS_DEBUG="-Og --coverage -fprofile-update=atomic" -DSTRIDEWISE_WERROR=OFF
	cmake --build build/coverage -j $(JOBS)
	find build/coverage -name '*.gcda' -delete
	$(call run_ctest,build/coverage)
	scripts/measure_coverage.py build/coverage 90

differential: everything .peers/installed ## compare the Python package with a live PyTorch
	$(call run_pytest,.peers) tests/differential

# The cases of a file share a process, since these frameworks take seconds to import.
frameworks: everything .frameworks/installed ## test the doctor with NumPy, Keras, TensorFlow and JAX
	$(call run_pytest,.frameworks) --dist loadfile tests/frameworks

oldest: everything .oldest/installed ## test with the oldest PyTorch and NumPy that are supported
	$(call run_pytest,.oldest) $(OLDEST)

# One compiler cache serves the package's several builds, each in a temporary folder of its own.
packages: export CMAKE_C_COMPILER_LAUNCHER = ccache
packages: export CCACHE_DIR = $(CURDIR)/build/ccache
packages: needs-check $(ENVIRONMENTS:=/ready) wheel ## install each kind of package afresh, and try it
	$(call run_pytest,.venv) tests/packages

everything: needs-test
	$(call configure,build,$(EVERYTHING))
	cmake --build build -j $(JOBS)

needs-%:
	@scripts/setup.sh $*

# All that the checks download. CI fetches it while it compiles.
environments: $(addsuffix /ready,$(ENVIRONMENTS) build/zig)

build/zig/ready: | .venv/ready
	.venv/bin/pip install -q --upgrade --target $(@D) ziglang==0.15.2
	@touch $@

$(ENVIRONMENTS:=/ready): %/ready: pyproject.toml scripts/environment.sh | needs-test
	scripts/environment.sh $*
	@touch $@

.frameworks/ready: .peers/ready

# The wheel has the stable ABI, so one build serves every environment.
build/wheel/built: $(PACKAGED) .venv/ready
	rm -rf $(@D)
	.venv/bin/pip wheel -q --no-deps --no-build-isolation -C build-dir=build/wheel-objects -w $(@D) .
	@touch $@

.venv/installed .peers/installed .oldest/installed .frameworks/installed: \
%/installed: %/ready build/wheel/built
	$*/bin/python -m pip install -q --no-deps --force-reinstall build/wheel/*.whl
	@touch $@
