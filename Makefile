# Both GNU and BSD make read this file, so it uses no function of either.
CARGO_TARGET_DIR ?= target
TARGET ?= $(CARGO_TARGET_DIR)
WAITBENCH = $(TARGET)/release/waitbench
STATIC_TRIPLE ?= x86_64-unknown-linux-gnu
STATIC = $(TARGET)/$(STATIC_TRIPLE)/release/waitbench
FOREIGN = x86_64-unknown-freebsd aarch64-apple-darwin
EXPERIMENT = WAITBENCH=$(WAITBENCH) python3 -B tools/experiments

# Arguments for `waitbench run`, in the targets that call it.
RUN ?=
RUNS ?= 1
RESULTS ?= results
OUT ?= $(RESULTS)/fleet
BINARY ?= $(STATIC)
# Root runs PostgreSQL as nobody, who must be able to read it.
POSTGRES ?= $(TARGET)/postgres
SECONDS ?= 90

.PHONY: help build bench test test-all lint cross static dist calibrate layout postgres debate peers \
	scale boot compare fleet

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' Makefile

build: ## Build the program
	cargo build --release --locked

bench: ## Run the criterion benches
	cargo bench

test: ## Run the tests that need only Rust and a C compiler
	cargo test --locked

test-all: ## Also those that need root, sshd and QEMU; .ci/run shows how to prepare
	cargo test --locked -- --include-ignored

lint: ## Check formatting, clippy and the layers
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --bench scale -- -D warnings
	python3 -B tools/release/layers.py

cross: ## Lint for arm64 Linux, FreeBSD and macOS, link the last two, and check their headers and symbols (needs zig)
	for triple in aarch64-unknown-linux-gnu $(FOREIGN); do \
		cargo-zigbuild clippy --locked --all-targets --target $$triple -- -D warnings || exit; \
	done
	for triple in $(FOREIGN); do cargo-zigbuild zigbuild --locked --target $$triple || exit; done
	tools/release/check-headers.sh
	tools/release/check-symbols.sh $(TARGET)/x86_64-unknown-freebsd/debug/waitbench

static: ## Build a static Linux binary, for guests and other machines
	RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --locked --target $(STATIC_TRIPLE)

dist: static ## Make a release archive
	tools/release/dist.sh $(STATIC) $(STATIC_TRIPLE) $(TARGET)/dist

calibrate: build ## Measure false alarms and power on real trials
	$(EXPERIMENT)/calibrate.py $(RUN)

layout: ## Measure how much the layout of the code alone changes
	$(EXPERIMENT)/layout.py $(TARGET)/layout $(RUN)

postgres: ## Build Debian's PostgreSQL four ways, into POSTGRES
	tools/experiments/build-postgres.sh $(POSTGRES)

debate: build ## Run the debate NAME, as a model and with real pgbench
	$(EXPERIMENT)/debates.py $(POSTGRES) $(NAME) $(SECONDS)

peers: build ## Hold our loops against bare C, perf bench and svsematest
	$(EXPERIMENT)/peers.py $(RUN)

scale: ## Time report and compare on many trials, cases and variants
	cargo bench --bench scale

boot: build ## Measure this boot, and file it under the kernel's release
	WAITBENCH=$(WAITBENCH) tools/boot.sh $(RESULTS) $(RUNS) $(RUN)

compare: build ## Compare two kernels' boots: BASE=release NEW=release
	$(WAITBENCH) compare $(RESULTS)/$(BASE) $(RESULTS)/$(NEW)

fleet: ## Run on every host of HOSTS=file at once
	[ "$(BINARY)" != "$(STATIC)" ] || \
		RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --locked --target $(STATIC_TRIPLE)
	tools/fleet.sh "$(HOSTS)" $(BINARY) $(OUT) $(RUN)
