# Each target installs what it lacks, saying so first. docs/testing.md has the details.

export ANEKIT_BUILD ?= build
PREFIX ?= /usr/local
PYTHON = "$${XDG_CACHE_HOME:-$$HOME/.cache}/anekit/venv/bin/python"

.PHONY: all demo install test test-long oracles lint bench clean
.NOTPARALLEL:

all:
	@scripts/build.sh anekit_cli anekit_shared anekit_sealed anekit_manual

demo:
	@scripts/build.sh anekit_cli demo
	@$(ANEKIT_BUILD)/demo
	@scripts/demo-train.sh

install: all
	cmake --install $(ANEKIT_BUILD) --prefix "$(PREFIX)"

test:
	@scripts/install.sh build test
	@scripts/build.sh -DANEKIT_TESTS=ON
	@scripts/test.sh unit
	@scripts/test.sh python -m "not long"

test-long:
	@scripts/install.sh build test long
	@scripts/build.sh -DANEKIT_TESTS=ON
	@scripts/test.sh python -m long

# PyTorch, coremltools, ONNX Runtime and five models from the hub: about 9 GB on Linux.
oracles:
	@scripts/venv.sh oracles
	@$(PYTHON) -m bench.prepare

lint:
	@scripts/lint.sh

# For example: make bench ARGS="startup resnet18"
bench:
	@scripts/build.sh anekit_cli anekit_shared benchmarks
	@scripts/venv.sh oracles
	@$(PYTHON) -m bench $(ARGS)

clean:
	rm -rf $(foreach suffix,/ -sanitize -threads -fuzz -arm64 -macos,"$(or $(ANEKIT_BUILD),build)$(suffix)")
