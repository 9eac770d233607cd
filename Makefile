# Each target installs what it needs first, through scripts/setup.

# Unpinned, PoCL often runs a short kernel on one core.
demo: export POCL_AFFINITY ?= 1
# The tests run the GPU kernels too, which PoCL 7 can otherwise miscompile.
test test-long test-scalars test-pytorch test-units test-onnx test-onnx-models: export POCL_PREGION_VALUE_REMAT ?= 0

# All but examples/generate, which builds a tokenizer and downloads a model.
TEST = cargo test --locked --package clprim --package clprim-benches

.PHONY: demo test lint test-long test-scalars test-pytorch fixtures test-resnet test-generate bench-generate
.PHONY: install-c c-header test-c
.PHONY: test-package test-python test-opinfo test-onnx test-onnx-models test-drivers test-units gpu-lint gpu-trace

# Records the problems that ResNet-18 runs, tunes those, and classifies the bundled photo with the results.
demo:
	cargo build --release --package clprim --bins --example resnet18
	CLPRIM=target/release/clprim scripts/setup device
	rm -f target/resnet18.jsonl
	CLPRIM_RECORD=target/resnet18.jsonl target/release/examples/resnet18
	target/release/clprim tune target/resnet18.jsonl --budget 15s
	target/release/examples/resnet18

test:
	$(TEST) --no-run
	scripts/setup test
	$(TEST)
	target/debug/examples/interop

# The tests that compile too many kernels for `make test`: training whole networks, and every function of the fixtures.
test-long:
	$(TEST) --no-run
	scripts/setup device
	$(TEST) --test suite -- --ignored ::long_

# Every operation with its scalars in tensors. CLPRIM_TEST_SEED chooses other problems.
test-scalars:
	$(TEST) --no-run
	scripts/setup device
	$(TEST) --test suite -- --ignored scalar_sources::

# A Python that has torch, numpy and safetensors. Unless you name one, pip installs them, which takes several GB.
TORCH_PYTHON ?= target/tools/bin/python
SETUP_TORCH = $(if $(filter target/tools/%,$(TORCH_PYTHON)),scripts/setup pytorch)

# `clprim run` against PyTorch, on every operation. ARGS=--help shows how to choose.
test-pytorch:
	$(TEST) --no-run
	scripts/setup device
	$(SETUP_TORCH)
	$(TORCH_PYTHON) scripts/compare_pytorch.py $(ARGS)

# Writes PyTorch's results for tests/fixtures/problems again, and its training of a small transformer.
fixtures:
	$(SETUP_TORCH)
	$(TORCH_PYTHON) tests/fixtures/make_references.py
	$(TORCH_PYTHON) tests/fixtures/make_gguf.py
	$(TORCH_PYTHON) tests/fixtures/make_training.py

# ResNet-18's logits against PyTorch's. It downloads the weights, 47 MB.
test-resnet:
	$(TEST) --example resnet18

# examples/generate against transformers' tokens. It downloads a model, 270 MB.
test-generate:
	$(TEST) --no-run
	scripts/setup device
	cargo build --locked --package clprim-generate --example generate
	cargo test --locked --package clprim-generate --test generate

# examples/generate against llama.cpp. MODEL is a folder; the first run of the example downloads this one.
MODEL ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/clprim/models/HuggingFaceTB--SmolLM2-135M-Instruct
bench-generate:
	cargo run --locked --release --package clprim-generate --example generate -- --tokens 1
	scripts/setup llama.cpp
	target/tools/bin/python benches/peers/llama_cpp.py $(MODEL) $(ARGS)

# The packaged crate, from a project outside the checkout.
test-package:
	scripts/check-package $(ARGS)

# The C library, its header and its pkg-config file.
PREFIX ?= /usr/local
install-c:
	bindings/c/install $(PREFIX)

# Writes bindings/c/include/clprim.h again.
c-header:
	CLPRIM_WRITE_HEADER=1 cargo test --locked --package clprim-c --test header

# C and C++ programs against the installed library, under a leak checker.
test-c:
	$(TEST) --no-run
	scripts/setup c
	cargo test --locked --package clprim-c
	bindings/c/tests/run

# The Python package as a wheel, and the PyTorch device on two versions. ARGS=--all also installs by git URL.
test-python:
	$(TEST) --no-run
	scripts/setup device
	scripts/setup python
	scripts/test-python $(ARGS)

# Counts the OpInfo entries that the PyTorch device passes, on both versions. ARGS=--help shows how to choose.
test-opinfo:
	cargo build --locked --bin clprim
	scripts/setup device
	scripts/setup python
	scripts/test-python --opinfo $(ARGS)

# The ONNX standard's operator tests, mutations of them, and MiniLM against ONNX Runtime. ARGS=--help shows how to choose.
test-onnx:
	$(TEST) --no-run
	scripts/setup device
	scripts/setup onnx
	target/tools/bin/python scripts/onnx_cases.py target/onnx/cases
	$(TEST) --test onnx_standard -- target/onnx/cases $(ARGS)
	CLPRIM_ONNX_CASES=target/onnx/cases $(TEST) --test suite -- --ignored onnx::mutations
	target/tools/bin/python scripts/compare_onnx.py minilm

# Networks that are exported from PyTorch, against ONNX Runtime. ARGS=--help shows how to choose.
test-onnx-models:
	$(TEST) --no-run
	scripts/setup device
	scripts/setup onnx
	scripts/setup exporters
	target/tools/bin/python scripts/compare_onnx.py $(ARGS)

# `clprim check` on every driver that needs no GPU. ARGS=--help shows how to choose.
test-drivers:
	$(TEST) --no-run
	scripts/setup drivers
	scripts/test_drivers.py $(ARGS)

# Every matrix unit's kernels, emulated and under Oclgrind. ARGS=--help shows how to choose.
test-units:
	$(TEST) --no-run
	scripts/setup drivers
	scripts/test_units.py $(ARGS)

# The built-in workloads' kernels through AMD's, NVIDIA's and Intel's compilers. ARGS=--help shows how to choose.
gpu-lint:
	$(TEST) --no-run
	scripts/setup compilers
	scripts/gpu_lint.py $(ARGS)

# Coalescing and bank conflicts of the GPU kernels, from their addresses under Oclgrind. ARGS=--help shows how to choose.
gpu-trace:
	$(TEST) --no-run
	scripts/setup tracer
	scripts/gpu_trace.py $(ARGS)

PYTHON = $(shell find . -name '*.py' -not -path './target/*' -not -path '*/tests/*')

lint:
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --package clprim --no-default-features -- -D warnings
	cargo clippy --locked --package clprim-python -- -D warnings
	cargo clippy --locked --package clprim-c --all-targets -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps
	scripts/setup linters
	target/tools/bin/ruff check
	target/tools/bin/ruff format --check
	target/tools/bin/mypy $(PYTHON)
