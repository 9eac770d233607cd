# Each target installs what it needs first, through scripts/setup.

# Unpinned, PoCL often runs a short kernel on one core.
demo: export POCL_AFFINITY ?= 1

.PHONY: demo test lint

# Tunes ResNet-18's problems for a minute, then classifies the bundled photo.
demo:
	cargo build --release
	CLPRIM=target/release/clprim scripts/setup device
	target/release/clprim tune resnet18 --budget 60s
	cargo run --release --example resnet18

test:
	cargo test --locked --no-run
	scripts/setup test
	cargo test --locked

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
