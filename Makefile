# Each target installs what it lacks. The build itself is in CMakePresets.json.
DEV_TARGETS := build test lint format bench fuzz last-release test-install test-newest test-old-x86 test-ray test-sanitize \
  test-cuda test-wheel gpu-kit test-ascend npu-check
.PHONY: gpu-check demo wheel cuda-wheel test-arm test-all clean $(DEV_TARGETS)

BUILD_BIN := $(CURDIR)/.buildenv/bin
DEV_BIN := $(CURDIR)/.devenv/bin
WHEEL_BIN := $(CURDIR)/.wheelenv/bin
CXX_FILES = $(shell find bench cli examples include python src tests -name '*.c' -o -name '*.cc' -o -name '*.cu' -o -name '*.h')
FUZZ_SECONDS = 600
# The share of their cases that the slow builds run, and the preset of the sanitized one.
EFFORT = 0.2
ASAN = asan
LAST_RELEASE = 958519a
JOBS = $(shell getconf _NPROCESSORS_ONLN)

$(DEV_TARGETS): export PATH := $(DEV_BIN):$(PATH)
wheel cuda-wheel: export PATH := $(WHEEL_BIN):$(PATH)
wheel cuda-wheel: export CMAKE_BUILD_PARALLEL_LEVEL = $(JOBS)
# A path reaches the shell only as the value of a variable.
demo: export DEMO_IMAGE := $(or $(value IMAGE),build/demo/picture.png)
unexport IMAGE
cuda-wheel: export CUDACXX := $(CURDIR)/.cudaenv/bin/nvcc
cuda-wheel: export CUDAHOSTCXX = $(wildcard $(CURDIR)/.cudaenv/bin/*-linux-gnu-g++)

demo: .buildenv/.ready
	"$(BUILD_BIN)/cmake" --preset demo --log-level=WARNING
	"$(BUILD_BIN)/cmake" --build build/demo --parallel $(JOBS) --target bandloom_cli test_picture side_by_side
	@build/demo/examples/test_picture build/demo/picture.png
	@build/demo/cli/bandloom resize --force --scale 2 -- "$$DEMO_IMAGE" build/demo/resized.png
	@build/demo/cli/bandloom upscale --force -- "$$DEMO_IMAGE" build/demo/upscaled.png
	@build/demo/examples/side_by_side "$$DEMO_IMAGE" build/demo/side_by_side.png

build: build/dev/build.ninja
	cmake --build build/dev --parallel $(JOBS)
	cmake --install build/dev > build/dev/install.log

test: build build/parsers/build.ninja
	build/dev/tests/cpp/bandloom_tests --gtest_brief=1
	python -m pytest -q
	cmake --build build/parsers --parallel $(JOBS) --target fuzzers
	rm -rf build/parsers/fuzzing
	python tests/fuzz/run.py build/parsers

test-all: test test-cuda test-ascend test-newest test-ray test-wheel test-install test-old-x86 test-arm test-sanitize

test-cuda: export BANDLOOM_CUDA_LIBRARY = $(CURDIR)/build/dev/tests/cuda/libbandloom_cuda_emulator.so
test-cuda: build cuda-wheel
	cmake --build build/dev --parallel $(JOBS) --target cuda_sanitized
	build/dev/tests/cuda/cuda_tests --gtest_brief=1
	BANDLOOM_CUDA_LIBRARY="$${BANDLOOM_CUDA_LIBRARY%.so}_asan.so" BANDLOOM_TEST_EFFORT=0.2 \
	  ASAN_OPTIONS=detect_stack_use_after_return=0 build/dev/tests/cuda/cuda_tests_asan --gtest_brief=1
	BANDLOOM_CUDA_LIBRARY="$${BANDLOOM_CUDA_LIBRARY%.so}_tsan.so" BANDLOOM_TEST_EFFORT=0.05 \
	  build/dev/tests/cuda/cuda_tests_tsan --gtest_brief=1 '--gtest_filter=-*Huge*:*MoreImages*'
	env -u BANDLOOM_CUDA_LIBRARY python -m pytest -q tests/cuda

# Builds the project $(1) in build/$(2). auditwheel names the platform, or refuses.
define build_wheel
	rm -rf build/$(2)/dist
	"$(WHEEL_BIN)/python" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir build/$(2)/dist \
	  -C "build-dir=$(CURDIR)/build/$(2)" -C cmake.define.BANDLOOM_PORTABLE=ON $(1)
	"$(WHEEL_BIN)/auditwheel" repair --only-plat --plat manylinux_2_28_x86_64 --wheel-dir dist build/$(2)/dist/*.whl
endef

wheel: .wheelenv/.ready
	$(call build_wheel,.,wheel)

cuda-wheel: .wheelenv/.ready .cudaenv/.ready
	$(call build_wheel,src/cuda/kernels,cuda)

test-wheel: build wheel cuda-wheel
	python -m pytest -q tests/install/test_wheels.py

gpu-kit: build
	scripts/pack-gpu-kit build/gpu-kit

# It installs nothing, so that it runs offline where the kit has been brought along.
gpu-check:
	@test -e build/gpu-kit/.ready || $(MAKE) gpu-kit
	scripts/gpu-check build/gpu-kit $(GPU_CHECK)

test-ascend: build .pto/.ready
	cmake --build build/dev --parallel $(JOBS) --target bandloom_ascend_simulator bandloom_ascend_tracer
	cmake --install build/dev > build/dev/install.log
	BANDLOOM_ASCEND_LIBRARY="$(CURDIR)/build/dev/tests/ascend/libbandloom_ascend_simulator.so" \
	  build/dev/tests/ascend/ascend_tests --gtest_brief=1
	python -m pytest -q tests/ascend

npu-check: export BANDLOOM_ASCEND_LIBRARY = $(CURDIR)/build/npu/src/ascend/libbandloom_ascend.so
npu-check: build
	cmake --preset dev -B build/npu -DBANDLOOM_ASCEND=ON --log-level=WARNING
	cmake --build build/npu --target bandloom_ascend_kernels
	build/dev/tests/ascend/ascend_tests --gtest_brief=1
	python -m pytest -q tests/ascend/test_numbers.py

# The same build, beside the newest peers that pip finds. The C and C++ packages have none.
test-newest: build
	python -m venv .newest
	.newest/bin/python -m pip install --quiet --upgrade --upgrade-strategy eager --requirement tests/newest.txt
	rm -rf .newest/lib/python3.12/site-packages/bandloom
	cp -RL .devenv/lib/python3.12/site-packages/bandloom .newest/lib/python3.12/site-packages/
	ln -sf ../../.devenv/bin/bandloom ../../.devenv/bin/ffmpeg .newest/bin/
	.newest/bin/python -m pip list | grep -Ei '^(numpy|onnx|opencv|pillow|torch|transformers)'
	.newest/bin/python -m pytest -q --ignore tests/python/test_cpp_package.py \
	  --ignore tests/python/test_c_interface.py

test-ray: build .devenv/.ray-ready
	python -m pytest -q tests/ray

test-install: build
	python -m pytest -q tests/install --ignore tests/install/test_wheels.py

test-old-x86: build .emulators/.ready
	python -m pytest -q tests/old_x86

test-arm: .armenv/.ready .emulators/.ready
	.armenv/bin/cmake --preset arm --log-level=WARNING
	.armenv/bin/cmake --build build/arm --parallel $(JOBS)
	@# `scalar` is the same code there. The emulator cannot start threads after a fork.
	BANDLOOM_TEST_EFFORT=$(EFFORT) .emulators/usr/bin/qemu-aarch64-static -cpu cortex-a72 \
	  -L .armenv/aarch64-conda-linux-gnu/sysroot build/arm/tests/cpp/bandloom_tests \
	  --gtest_brief=1 '--gtest_filter=-*/scalar:*/avx*:*Fork*'

test-sanitize: build/$(ASAN)/build.ninja build/tsan/build.ninja
	cmake --build build/$(ASAN) --parallel $(JOBS) --target bandloom_tests
	BANDLOOM_TEST_EFFORT=$(EFFORT) build/$(ASAN)/tests/cpp/bandloom_tests --gtest_brief=1
	cmake --build build/tsan --parallel $(JOBS)
	@# TSan cannot start threads after a fork.
	BANDLOOM_TEST_EFFORT=$(EFFORT) build/tsan/tests/cpp/bandloom_tests --gtest_brief=1 \
	  '--gtest_filter=*Thread*:*/scalar:-*Fork*'

fuzz: build build/$(ASAN)/build.ninja
	cmake --build build/$(ASAN) --parallel $(JOBS) --target fuzzers
	python tests/fuzz/run.py build/$(ASAN) $(FUZZERS) --seconds $(FUZZ_SECONDS)

lint: build/dev/build.ninja build/parsers/build.ninja .pto/.ready
	@echo clang-format; clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check
	ruff check
	mypy
	@# Clang refuses these flags of GCC's.
	@mkdir -p build/lint
	@sed 's/ -fno-tree-[a-z-]*//g' build/dev/compile_commands.json > build/lint/compile_commands.json
	run-clang-tidy -quiet -j $(JOBS) -p build/lint -extra-arg="-isystem$(CURDIR)/.devenv/include" \
	  '^(?!.*/\.devenv/)'
	run-clang-tidy -quiet -j $(JOBS) -p build/parsers '/tests/fuzz/'

format: .devenv/.ready
	@echo clang-format; clang-format -i $(CXX_FILES)
	ruff format

bench: build .devenv/.bench-ready
	python -m bench $(BENCH)

# For the benchmarks that run beside it.
last-release: .devenv/.ready
	rm -rf build/release
	mkdir -p build/release/site
	git archive $(LAST_RELEASE) | tar -x -C build/release
	ln -s ../../.devenv build/release/.devenv
	cd build/release && cmake --preset dev --log-level=WARNING
	cmake --build build/release/build/dev --parallel $(JOBS) --target _native
	cp -R build/release/python/bandloom build/release/site/
	cp build/release/build/dev/python/_native.*.so build/release/site/bandloom/

clean:
	rm -rf build

build/%/build.ninja: .devenv/.ready CMakePresets.json
	"$(DEV_BIN)/cmake" --preset $* --log-level=WARNING
	@touch $@

.buildenv/.ready: environment.yml
	scripts/create-environment .buildenv $^
	@touch $@

.devenv/.ready: environment.yml environment-dev.yml tests/requirements.txt
	scripts/create-environment .devenv environment.yml environment-dev.yml
	"$(DEV_BIN)/python" -m pip install --quiet --no-deps --requirement tests/requirements.txt
	@touch $@

.devenv/.bench-ready: bench/requirements.txt .devenv/.ready
	@# Their dependencies would put a second OpenCV over the first.
	"$(DEV_BIN)/python" -m pip install --quiet --no-deps --requirement $<
	"$(DEV_BIN)/python" -m pip install --quiet matplotlib
	@touch $@

.devenv/.ray-ready: .devenv/.ready
	"$(DEV_BIN)/python" -m pip install --quiet 'ray[data]'
	@touch $@

.wheelenv/.ready: environment-wheel.yml
	scripts/create-environment .wheelenv $^
	@touch $@

.cudaenv/.ready: environment-cuda.yml
	scripts/create-environment .cudaenv $^
	@touch $@

.pto/.ready: scripts/fetch-pto | .devenv/.ready
	PATH="$(DEV_BIN):$$PATH" scripts/fetch-pto .pto
	@touch $@

.armenv/.ready: environment-arm.yml environment-arm-target.yml
	scripts/create-environment .armenv environment-arm.yml
	CONDA_SUBDIR=linux-aarch64 scripts/create-environment .armenv/target environment-arm-target.yml
	@touch $@

.emulators/.ready:
	scripts/unpack-debian .emulators qemu-user-static googletest
	@touch $@
