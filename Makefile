# Each target makes the virtual environment that it needs. None needs root.
PYTHON ?= python3

.PHONY: demo test lint bench

demo: .venv-demo/installed
	@.venv-demo/bin/marigraph demo

test: .venv/installed
	.venv/bin/pytest -n auto --dist worksteal $(TESTS)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv/installed
	.venv/bin/pip install --quiet -c constraints.txt -e '.[bench]'
	.venv/bin/python benchmarks/everything.py $(OPTIONS)

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet -e '.[host]'
	@touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -c constraints.txt -e '.[deep,test,lint]'
	.venv/bin/python -c 'from marigraph.cleaning.live import precompile; precompile()'
	@touch $@
