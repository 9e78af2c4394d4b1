PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Where test-lowest and test-newest keep their environments.
VENVS ?= .
STACK := .venv-stack
PYTEST_WORKERS := -n auto --maxprocesses 8

.PHONY: demo test lint pytest quick test-stack test-lowest test-newest bench docs

demo: $(INSTALLED)
	$(BIN)/grod train examples/support_desk/train.csv -o runs/demo --overwrite
	$(BIN)/grod predict runs/demo examples/support_desk/messages.txt

test: $(INSTALLED)
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

pytest: $(INSTALLED)
	$(BIN)/pytest $(PYTEST_WORKERS)

# The fast tests of each layer, with tiny models and no download.
QUICK := data/test_columns.py data/test_formats.py detector disk/test_manifest.py \
	encoders/test_views.py export/test_int8_votes.py maths methods/test_losses.py \
	product/test_model_folder.py scores/test_formulas.py serving/test_api.py \
	synthesis/test_equations.py
quick: $(INSTALLED)
	$(BIN)/pytest $(PYTEST_WORKERS) -q -m 'not real_model' $(addprefix tests/,$(QUICK))

# The examples on Ray, Spark, MLflow, LangChain and Node. It needs Java 17 and Node 18, or newer.
test-stack: $(STACK)/.installed
	$(STACK)/bin/python -m pytest tests/stack

# The tests at the oldest and at the newest versions that pyproject.toml allows.
test-lowest: RESOLUTION := lowest-direct
test-newest: RESOLUTION := highest
test-lowest test-newest: test-%: $(INSTALLED)
	$(BIN)/uv venv --allow-existing --python $(BIN)/python $(VENVS)/.venv-$*
	$(BIN)/uv pip install --python $(VENVS)/.venv-$* --upgrade --resolution $(RESOLUTION) \
		--editable '.[all]' --group test
	$(VENVS)/.venv-$*/bin/pytest $(PYTEST_WORKERS) $(TESTS)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(BENCH)

docs: $(INSTALLED)
	$(BIN)/python tools/command_reference.py
	$(BIN)/mkdocs build --strict

# An existing .venv is brought up to date, never rebuilt.
$(INSTALLED): requirements.txt pyproject.toml
	@test -x $(BIN)/pip || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'grod needs Python 3.11 or newer, as in: make demo PYTHON=python3.11'; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r requirements.txt
	$(BIN)/python -m pip install --no-deps --no-build-isolation -e .
	touch $@

# It holds only the engines, and sees .venv's packages behind its own without changing them.
PACKAGES_OF = $$($(1)/bin/python -c 'import site; print(site.getsitepackages()[0])')
$(STACK)/.installed: requirements-stack.txt $(INSTALLED)
	$(BIN)/uv venv --allow-existing --python $(BIN)/python $(STACK)
	$(BIN)/uv pip sync --compile-bytecode --python $(STACK) requirements-stack.txt
	echo "import site; site.addsitedir('$(call PACKAGES_OF,.venv)')" \
		> "$(call PACKAGES_OF,$(STACK))/main.pth"
	touch $@
