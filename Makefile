# Each target makes the virtual environment that it needs. Only test-pi needs root.
PYTHON ?= python3

.PHONY: demo test test-pi lint bench bundle docs reference

demo: .venv-demo/installed
	@.venv-demo/bin/marigraph demo

test: .venv/installed
	.venv/bin/pytest -n auto --dist worksteal $(TESTS)

# The gauge on an emulated Pi. docs/install.md lists the packages that it needs.
test-pi: .venv/installed
	.venv/bin/pytest --exitfirst --verbose --capture=no --durations=0 tests/pi/real_stack.py $(TESTS)

bundle: .venv-bundle/installed
	@.venv-bundle/bin/python systemd/bundle.py $(OPTIONS)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/mypy systemd
	.venv/bin/lint-imports

bench: .venv/installed
	.venv/bin/pip install --quiet -c constraints.txt -e '.[bench]'
	.venv/bin/python benchmarks/everything.py $(OPTIONS)

docs: .venv-docs/installed
	.venv-docs/bin/mkdocs build --strict
	@echo "Open site/index.html in a browser."

reference: .venv/installed
	.venv/bin/python docs/tools/make_reference.py

.venv-docs/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-docs
	.venv-docs/bin/pip install --quiet -c constraints.txt -e '.[docs]'
	@touch $@

.venv-bundle/installed:
	$(PYTHON) -m venv .venv-bundle
	@touch $@

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet -e '.[host]'
	@touch $@

.venv/installed: pyproject.toml constraints.txt systemd/gauge-requirements.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -c constraints.txt -e '.[deep,test,lint]'
	@touch $@
