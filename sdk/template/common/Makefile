# Shortcuts for CMake, which does the work.
.PHONY: all test clean
MAKEFLAGS += --no-print-directory
BUILD_TYPE ?= Release

all:
	cmake -S . -B build -DCMAKE_BUILD_TYPE=$(BUILD_TYPE)
	+cmake --build build

test: all
	ctest --test-dir build --output-on-failure

clean:
	rm -rf build
