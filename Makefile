# Every target sets up what it needs, inside this folder.
UV_VERSION := 0.13.15
PYTHON ?= python3

export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/uv/bin
# Each worker would otherwise compile every test again, on every run.
unexport PYTHONDONTWRITEBYTECODE
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
BIN := .venv/bin
BENCHMARKS := window many_panes keeper parsing wake turns tasks assigning attempts teams store mcp hook hub web

.PHONY: demo test simulate test-dependencies test-harnesses harness-table install-browser test-browser test-container check bench snapshots picture setup

demo: setup
	$(BIN)/panepal demo

test: setup
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

simulate: setup
	$(BIN)/python -m tests.agents.wake.simulation $(ARGS)
	$(BIN)/python -m tests.tasks.simulation
	$(BIN)/python -m tests.tasks.random_histories $(SEEDS)

test-dependencies: setup
	$(BIN)/pytest -m dependencies tests/test_install.py $(ARGS)

test-harnesses: setup
	$(BIN)/python -m tests.real_harnesses.run --only "$(ONLY)" \
		$(if $(LATEST),--latest) $(if $(SHORT),--short) $(ARGS)

harness-table: setup
	$(BIN)/python -m tests.real_harnesses.results

install-browser: setup
	$(BIN)/python -m tests.browser.install

test-browser: install-browser
	$(BIN)/pytest -m browser tests/browser $(ARGS)

test-container: setup
	$(BIN)/python -m tests.container.install
	$(BIN)/pytest -m container tests/container -s $(ARGS)

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	@for name in $(BENCHMARKS); do echo; echo "## $$name"; $(BIN)/python -m benchmarks.$$name || exit; done

snapshots: setup
	$(BIN)/pytest tests/window/test_snapshots.py tests/window/review/test_pictures.py --snapshot-update

picture: setup
	$(BIN)/python -m tests.window.picture docs/window.svg
	$(BIN)/python -m tests.browser.picture docs/web.png

setup: $(UV)
	@$(UV) sync --quiet --frozen --compile-bytecode
	@$(BIN)/python -m compileall -q src

.tools/uv/bin/uv:
	($(PYTHON) -m venv .tools/uv && .tools/uv/bin/pip install --quiet uv==$(UV_VERSION)) \
		|| $(PYTHON) -m pip install --quiet --upgrade --target .tools/uv uv==$(UV_VERSION)
