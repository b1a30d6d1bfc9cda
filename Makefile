# Each target installs what it lacks. The build itself is in CMakePresets.json.
.PHONY: demo build test lint format bench clean

BUILD_BIN := $(CURDIR)/.buildenv/bin
DEV_BIN := $(CURDIR)/.devenv/bin
CXX_FILES = $(shell find bench cli examples include python src tests -name '*.cc' -o -name '*.h')
JOBS = $(shell getconf _NPROCESSORS_ONLN)

build test lint format bench: export PATH := $(DEV_BIN):$(PATH)
# A path reaches the shell only as the value of a variable.
demo: export DEMO_IMAGE := $(or $(value IMAGE),build/demo/picture.png)
unexport IMAGE

demo: .buildenv/.ready
	"$(BUILD_BIN)/cmake" --preset demo --log-level=WARNING
	"$(BUILD_BIN)/cmake" --build --preset demo --parallel $(JOBS)
	@build/demo/examples/test_picture build/demo/picture.png
	@build/demo/cli/bandloom resize --scale 2 -- "$$DEMO_IMAGE" build/demo/resized.png

build: build/dev/build.ninja
	cmake --build --preset dev --parallel $(JOBS)
	cmake --install build/dev > build/dev/install.log

test: build
	build/dev/tests/cpp/bandloom_tests --gtest_brief=1
	build/dev/examples/plan > /dev/null
	python -m pytest -q

lint: build/dev/build.ninja
	@echo clang-format; clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check
	ruff check
	mypy
	@# Clang refuses these flags of GCC's.
	@mkdir -p build/lint
	@sed 's/ -fno-tree-[a-z-]*//g' build/dev/compile_commands.json > build/lint/compile_commands.json
	run-clang-tidy -quiet -j $(JOBS) -p build/lint -extra-arg="-isystem$(CURDIR)/.devenv/include" \
	  '^(?!.*/\.devenv/)'

format: .devenv/.ready
	@echo clang-format; clang-format -i $(CXX_FILES)
	ruff format

bench: build .devenv/.bench-ready
	python -m bench $(BENCH)

clean:
	rm -rf build

build/dev/build.ninja: .devenv/.ready CMakePresets.json
	"$(DEV_BIN)/cmake" --preset dev --log-level=WARNING
	@touch $@

.buildenv/.ready: environment.yml
	scripts/create-environment .buildenv $^
	@touch $@

.devenv/.ready: environment.yml environment-dev.yml
	scripts/create-environment .devenv $^
	@touch $@

.devenv/.bench-ready: bench/requirements.txt .devenv/.ready
	@# Their dependencies would put a second OpenCV over the first.
	"$(DEV_BIN)/python" -m pip install --quiet --no-deps --requirement $<
	@touch $@
