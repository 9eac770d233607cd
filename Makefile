# Each target installs what it needs first, through scripts/setup.

# Unpinned, PoCL often runs a short kernel on one core.
demo: export POCL_AFFINITY ?= 1
# The tests run the GPU kernels too, which PoCL 7 can otherwise miscompile.
test: export POCL_PREGION_VALUE_REMAT ?= 0

.PHONY: demo test lint test-resnet test-package test-drivers gpu-lint gpu-trace

# Tunes ResNet-18's problems for a minute, then classifies the bundled photo.
demo:
	cargo build --release --bins --example resnet18
	CLPRIM=target/release/clprim scripts/setup device
	target/release/clprim tune resnet18 --budget 60s
	cargo run --release --example resnet18

test:
	cargo test --locked --no-run
	scripts/setup test
	cargo test --locked
	target/debug/examples/interop

# ResNet-18's logits against PyTorch's. It downloads the weights, 47 MB.
test-resnet:
	cargo test --locked --example resnet18

# The packaged crate, from a project outside the checkout.
test-package:
	scripts/check-package $(ARGS)

# `clprim check` on every driver that needs no GPU. ARGS=--help shows how to choose.
test-drivers:
	cargo test --locked --no-run
	scripts/setup drivers
	scripts/test_drivers.py $(ARGS)

# The built-in workloads' kernels through AMD's, NVIDIA's and Intel's compilers. ARGS=--help shows how to choose.
gpu-lint:
	cargo test --locked --no-run
	scripts/setup compilers
	scripts/gpu_lint.py $(ARGS)

# Coalescing and bank conflicts of the GPU kernels, from their addresses under Oclgrind. ARGS=--help shows how to choose.
gpu-trace:
	cargo test --locked --no-run
	scripts/setup tracer
	scripts/gpu_trace.py $(ARGS)

PYTHON = $(shell find . -name '*.py' -not -path './target/*' -not -path './tests/*')

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps
	scripts/setup linters
	target/tools/bin/ruff check
	target/tools/bin/ruff format --check
	target/tools/bin/mypy $(PYTHON)
