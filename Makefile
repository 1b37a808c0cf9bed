BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
PYTEST_FLAGS ?=

.PHONY: all demo test unit e2e sanitized lint format install package clean

all:
	@scripts/need-packages.sh build
	@[ -f $(BUILD)/build.ninja ] && [ -z "$(CMAKE_FLAGS)" ] || \
	    cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
	@cmake --build $(BUILD)

demo: all
	@examples/demo.sh $(BUILD)

test: unit e2e

sanitized:
	@scripts/need-packages.sh build test
	@[ -f $(BUILD)/sanitized/build.ninja ] || cmake -S . -B $(BUILD)/sanitized -G Ninja \
	    --log-level=WARNING -DCMAKE_C_COMPILER=clang -DNM_SANITIZE=ON

unit: sanitized
	@cmake --build $(BUILD)/sanitized
	@cd $(BUILD)/sanitized && ctest --output-on-failure --timeout 300 -j "$$(nproc)"

e2e: all
	@scripts/need-packages.sh test
	@NM_BUILD="$(abspath $(BUILD))" scripts/pytest.sh -n "$$(nproc)" $(PYTEST_FLAGS) tests/e2e

lint: all sanitized
	@scripts/need-packages.sh lint
	@scripts/check_structure.py src $(BUILD)/CMakeFiles/core.dir/src
	@scripts/lint.sh $(BUILD)/sanitized

format:
	git ls-files -z -co --exclude-standard '*.c' '*.h' | xargs -0 clang-format -i

install: all
	cmake --install $(BUILD) --prefix "$(PREFIX)"

package: all
	@scripts/need-packages.sh package
	cd $(BUILD) && cpack -G DEB

clean:
	rm -rf $(BUILD)
