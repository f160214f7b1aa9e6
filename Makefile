# Each target sets up .venv if needed, then runs the commands shown. They work without make too.
PYTHON ?= python3
DEVICE ?= auto
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
VENV := .venv/$(SCRIPTS)/python

ifneq ($(filter-out 0 1,$(FRESH)),)
$(error FRESH is 0 or 1, not "$(FRESH)")
endif

RUN_OPTIONS = --device $(DEVICE) $(if $(filter 1,$(FRESH)),--fresh)
export GCNPT_PEER_PYTHON ?= $(CURDIR)/.venv-peers/$(SCRIPTS)/python

INSTALL_TARGETS := install-course install-book install-test install-bench
.PHONY: help demo results results-ssl results-completion book handouts marks test bench search gpu
.PHONY: results-adaptation pins create-venv $(INSTALL_TARGETS) install-peers
.NOTPARALLEL:  # two installs must not write to .venv at once

help:  ## this list
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / {printf "make %-18s %s\n", $$1, $$2}' Makefile

demo: install-book  ## the whole experiment in small, offline, and its book
	$(VENV) -m gcnpt_lib.experiment.pipeline demo --device $(DEVICE)

results: install-book  ## the real experiment; resumes unless FRESH=1; DEVICE=cuda picks the device
	$(VENV) -m gcnpt_lib.experiment.pipeline paper $(RUN_OPTIONS)

results-ssl: install-book  ## the same for the study of later self-supervised methods
	$(VENV) -m gcnpt_lib.experiment.pipeline paper --experiment ssl $(RUN_OPTIONS)

results-completion: install-book  ## the same for the study of label completion
	$(VENV) -m gcnpt_lib.experiment.pipeline paper --experiment completion $(RUN_OPTIONS)

results-adaptation: install-book  ## the same for the study of `adapt` with no settings
	$(VENV) -m gcnpt_lib.experiment.pipeline paper --experiment adaptation $(RUN_OPTIONS)

book: install-book  ## _build/html, from the committed notebooks
	$(VENV) -m gcnpt_lib.experiment.book

handouts: install-book  ## student copies of the chapters, without solutions, in _build/handouts
	$(VENV) -m gcnpt_course.teaching copy _build/handouts

marks: install-book  ## mark the notebooks under SUBMISSIONS=directory into _build/marks.csv
	$(VENV) -m gcnpt_course.teaching mark "$$SUBMISSIONS" -o _build/marks.csv

test: install-test  ## style, imports, types, the library, every chapter, the book in a browser
	$(VENV) -m ruff check
	$(VENV) -m ruff format --check
	.venv/$(SCRIPTS)/lint-imports --no-cache
	$(VENV) -m mypy
	$(VENV) -m pytest -n 2 --dist loadfile --nbval --nbval-current-env tests notebooks

bench: install-bench install-peers  ## our speed beside the peers'
	$(VENV) -m benchmarks

search: install-course  ## the search for settings, on validation data
	$(VENV) -m gcnpt_lib.experiment.search

gpu: install-test install-bench  ## CUDA tests, benchmarks and the timed table, recorded
	$(VENV) -m gcnpt_lib.experiment.gpu

gpu-%:  ## one part of that, offline, with PYTHON's own packages; installs nothing
	PYTHONPATH=.:notebooks $(PYTHON) -m gcnpt_lib.experiment.gpu $*

pins: create-venv  ## rewrite constraints.txt with the newest releases that pyproject.toml allows
	$(VENV) scripts/pin_versions.py

create-venv:
	@$(PYTHON) scripts/create_environment.py

$(INSTALL_TARGETS): install-%:
	@$(PYTHON) scripts/create_environment.py $*

# The other benchmarks run without these peers, so a failure here does not stop make.
install-peers:
	-@$(PYTHON) scripts/create_environment.py peers
