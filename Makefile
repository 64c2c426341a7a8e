PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
AIRFLOWS := $(addprefix airflow-,2.11 3.0 3.1 3.2 3.3 newest)

.PHONY: demo test test-all lint floors mysql spark trino stack cluster faults bench simulate

demo: .venv/core
	$(BIN)/psi-monitor demo

test: .venv/dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow" --ignore tests/e2e $(ARGS)

test-all: .venv/dev
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

floors:
	.ci/floors

# The conformance suite on one engine. Once it is installed, `make test-all` covers it too.
mysql spark trino: %: .venv/dev .tools/%
	PSI_TEST_REQUIRE=$@ $(BIN)/pytest -k $@

# The services of docker-compose.yaml as local processes, through a scheduled run and a backfill.
stack: .venv/dev
	PSI_TEST_REQUIRE=postgresql $(BIN)/pytest -m stack

# The DAGs on each Airflow, in an environment that holds nothing else. `make airflow-2.11` runs one.
.PHONY: airflows $(AIRFLOWS)
airflows: $(AIRFLOWS)

$(AIRFLOWS): %: .venv/dev .tools/%
	PSI_TEST_AIRFLOW=.tools/$@ $(BIN)/pytest tests/e2e/test_airflow.py $(ARGS)

cluster: .venv/dev .tools/spark
	PSI_TEST_REQUIRE=spark $(BIN)/pytest -m cluster --durations 2

faults: .venv/dev
	PSI_TEST_KILLS=50 PSI_TEST_REQUIRE=postgresql $(BIN)/pytest -n 2 -rP tests/e2e/test_faults.py
	PSI_TEST_SEEDS=200 $(BIN)/pytest -n 2 tests/integration/test_delivery_properties.py

bench: .venv/dev .tools/peers .tools/polars .tools/polars-ds
	$(BIN)/python -m benchmarks $(ARGS)

simulate: .venv/dev
	$(BIN)/python -m benchmarks.false_alarms
	$(BIN)/python -m benchmarks.feeds
	$(BIN)/python -m benchmarks.decay
	$(BIN)/python -m benchmarks.causes

.env:
	umask 077 && $(PYTHON) -c "import base64, os; [print(name, base64.urlsafe_b64encode(os.urandom(size)).decode(), sep='=') \
	  for name, size in (('POSTGRES_PASSWORD', 24), ('FERNET_KEY', 32), ('API_SECRET', 48), ('JWT_SECRET', 66))]" > $@

.venv/core: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements.txt -e .
	touch $@

.venv/dev: .venv/core
	$(BIN)/pip install -q --no-deps -r requirements.txt
	touch $@

.tools/spark:
	$(PYTHON) -m venv $@
	$@/bin/pip install -q pyspark==4.3.0 || (rm -r $@; false)

.tools/mysql:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge mysql-server=8.4

# Pinned, because an older Airflow breaks on the latest releases of what it requires.
.tools/airflow-%: tests/fixtures/pins/airflow-%.txt | .tools/python-3.11
	.tools/python-3.11/bin/python -m venv --clear $@
	$@/bin/pip install -q --no-deps -r $< || (rm -r $@; false)
	touch $@

# Airflow 2.11 and 3.0 don't run on the product's Python.
.tools/python-3.11:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge python=3.11

.tools/airflow-newest: requirements.txt
	$(PYTHON) -m venv --clear $@
	$@/bin/pip install -q -c $< apache-airflow || (rm -r $@; false)
	touch $@

.tools/trino:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge trino-server=434

.tools/compose:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge docker-compose

# Apart from the product: evidently needs an older pandas, and polars-ds an older Polars.
.tools/peers .tools/polars .tools/polars-ds: .tools/%: benchmarks/%.txt
	$(PYTHON) -m venv $@
	$@/bin/pip install -q -r $<
	touch $@
