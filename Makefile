RUN = ./bootstrap

.PHONY: test lint schema benchmark

test:
	$(RUN) pytest

lint:
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

schema:
	$(RUN) python tools/write_schema.py >schemas/results.schema.json

benchmark:
	$(RUN) python tools/benchmark_rehearsal.py
