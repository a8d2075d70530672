# `make demo` and `make test` set up all that they need, in $(VENV).
PYTHON ?= python3
VENV ?= .venv
# On TensorFlow 2, the tested models need tf-keras of the same version.
TENSORFLOW ?= tensorflow tf-keras
MODELS = gpt-2-simple==0.8.1 bert-tensorflow==1.0.4 tf-slim==1.1.0
PORT ?= 6006
# The folders or files to test. By default it is all of them.
TESTS ?=
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet

.PHONY: demo test lint benchmark pictures browser clean

demo: $(VENV)/.installed
	$(BIN)/python examples/quickstart.py
	$(BIN)/python examples/show.py logs $(PORT)

test: $(VENV)/.tests browser
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 $(TESTS)

lint: $(VENV)/.lint node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent lint

benchmark: $(VENV)/.tests browser
	$(PIP) --editable ".[benchmark]"
	$(BIN)/python benchmarks/naming.py
	$(BIN)/python benchmarks/viewing.py
	$(BIN)/python benchmarks/names.py
	$(BIN)/python benchmarks/keras_names.py
	$(BIN)/python benchmarks/table.py
	$(BIN)/python benchmarks/explorer.py
	$(BIN)/python benchmarks/values.py
	$(BIN)/python benchmarks/schedule.py
	$(BIN)/python benchmarks/where.py
	$(BIN)/python benchmarks/watching.py
	$(BIN)/python benchmarks/diff.py

pictures: $(VENV)/.tests browser
	$(BIN)/python docs/make_pictures.py

# The tests take Chromium from $CHROMIUM or PATH, or else use Playwright's own.
browser: $(VENV)/.tests
	@if [ -n "$$CHROMIUM" ] || command -v chromium >/dev/null \
		|| command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y chromium >/dev/null; \
	else $(BIN)/python -m playwright install chromium; fi

$(VENV)/.installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade pip
	$(PIP) $(TENSORFLOW) --editable .
	touch $@

$(VENV)/.tests: $(VENV)/.installed
	$(PIP) $(TENSORFLOW) --editable ".[test]"
	$(PIP) --no-deps $(MODELS)
	touch $@

$(VENV)/.lint: $(VENV)/.installed
	$(PIP) --editable ".[lint]"
	touch $@

# Only linting needs Node.
node_modules: package.json
	npm install --silent --no-audit --no-fund --no-package-lock
	touch $@

clean:
	rm -rf $(VENV) node_modules build dist logs visualizable/*.egg-info
