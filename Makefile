RUN = ./bootstrap

.PHONY: test long slow lint action schema paper benchmark mining-benchmark calibration chaos open-agent
.PHONY: harbor swebench aec-bench planted pictures

test:
	$(RUN) pytest

long:
	$(RUN) pytest -m 'long and not slow'

slow:
	$(RUN) pytest -m slow

lint:
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

# It needs actionlint and shellcheck, which conda-forge has.
action:
	tools/check_action.sh

schema:
	$(RUN) python tools/write_schemas.py schemas

# The worked example, from its own data.
paper:
	$(RUN) armslength paper paper/data/results.json --output paper

# With `harbor` on PATH, the first also times Harbor.
benchmark:
	for each in speed calls gateway scale large_repository rehearsal measuring analysis report; do \
	    $(RUN) python -m tools.benchmarks.$$each || exit; done

# SOURCE is the path of a repository.
mining-benchmark:
	$(RUN) python -m tools.benchmarks.mining "$(SOURCE)"

calibration:
	$(RUN) python tools/calibrate.py

# As root, beside a Docker engine. `.ci/engine make chaos` starts one.
chaos:
	$(RUN) python -m tools.chaos

open-agent:
	$(RUN) python tools/open_agent.py

# Against each benchmark's own tools, on your copy of it: make swebench SOURCE=rows.jsonl
harbor swebench aec-bench:
	$(RUN) python tools/check_benchmarks.py $@ $(SOURCE)

# The pictures in the README and the manual.
pictures:
	$(RUN) python tools/draw_pictures.py

planted:
	$(RUN) python tools/check_planted.py
