# Needs Python 3.11+ and make, and for the tests Node 20.19+ with npm. Every target does its own set-up.
PYTHON ?= python3
UV := .tools/uv/bin/uv
BIN := .venv/bin
PYTHON313 := .tools/python3.13
DEPLOY_TOOLS := .tools/sam/installed .tools/emulator/installed .tools/runtime/installed

.PHONY: install node demo lint lint-types lint-rest checkov test test-deploy test-aws test-package test-browser test-live soak bench openapi template build release layer console-layer
.DELETE_ON_ERROR:

install: .venv/installed

node: tests/node/node_modules/installed

demo: install
	$(BIN)/sendledger demo

lint: install
	$(MAKE) -j 2 lint-types lint-rest

lint-types: install
	$(BIN)/mypy

lint-rest: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m infrastructure --check
	$(BIN)/cfn-lint template.yaml

# With every option on, since checkov passes over a resource whose condition is false.
checkov: .tools/checkov/installed
	sed 's/Default: "false"/Default: "true"/' template.yaml > .tools/checkov/template.yaml
	CKV_SKIP_PACKAGE_UPDATE_CHECK=true .tools/checkov/bin/checkov --config-file .checkov.yaml -f .tools/checkov/template.yaml

# A third worker fills two cores while another waits for a real timeout.
test: lint node
	$(BIN)/pytest -n 3 --dist worksteal

test-deploy: release node $(DEPLOY_TOOLS)
	scripts/offline-sam validate --lint
	$(BIN)/pytest -m deploy tests/deploy -n 2 --dist loadgroup

# In your own AWS account. It asks first.
test-aws: install build
	$(BIN)/pytest -m deploy tests/deploy/test_whole_loop.py --aws-from="$(FROM)" -s -v

test-package: install $(PYTHON313)
	$(BIN)/pytest -m package tests/package

test-browser: install node
	$(BIN)/pytest -m browser

test-live: install
	$(BIN)/pytest -m live tests/live -rs -s

soak: install
	$(BIN)/python -m soak $(ARGS)

bench: install build
	$(BIN)/python -m benchmarks.bench $(ARGS)

openapi: install
	$(BIN)/python -m sendledger_local.openapi

template: install
	$(BIN)/python -m infrastructure

build: .tools/sam/installed
	scripts/offline-sam build

release: install build
	$(BIN)/python -m scripts.release .aws-sam/build dist

# `sam build` comes here by way of layers/core/Makefile and functions/console/Makefile.
layer: $(UV) $(PYTHON313)
	$(PYTHON313) -m scripts.build_layer $(UV) "$(ARTIFACTS_DIR)"

console-layer: $(UV) $(PYTHON313)
	$(PYTHON313) -m scripts.build_console $(UV) "$(ARTIFACTS_DIR)"

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet 'uv==0.14.*'

.venv/installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --all-extras --compile-bytecode
	touch $@

tests/node/node_modules/installed: tests/node/package.json tests/node/package-lock.json
	npm ci --prefix tests/node --ignore-scripts --no-audit --no-fund
	touch $@

$(PYTHON313): | $(UV)
	python=$$(scripts/find-python313 $(UV) .tools/conda) && ln -sf "$$python" $@

# One environment each: the first two pin different botocores, and the third must add nothing to the layer.
.tools/sam/installed: PACKAGES := aws-sam-cli==1.170.0
.tools/emulator/installed: PACKAGES := ministack==1.5.33 aws-sam-translator==1.115.0 cryptography==51.0.1
.tools/runtime/installed: PACKAGES := awslambdaric==4.2.3
.tools/checkov/installed: PACKAGES := checkov==3.4.5
$(DEPLOY_TOOLS) .tools/checkov/installed: Makefile | $(UV) $(PYTHON313)
	$(UV) venv --quiet --allow-existing --python $(PYTHON313) $(@D)
	$(UV) pip install --quiet --compile-bytecode --python $(@D) $(PACKAGES)
	touch $@
