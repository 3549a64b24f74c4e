# Each target sets up what it needs in .envs/, from Python 3, make and git alone.
# Set-up prints to standard error, so the output of `make -s process` and `make -s python` is theirs alone.

ENV ?= default
RUN := tools/run $(ENV)
READY := .envs/$(ENV)/.ready
MAMBA := .envs/micromamba/bin/micromamba
PROFILE := .scratch/profile-$(ENV)
BENCH := tools/run default .envs/bench/bin/python -P -m deep_gnnwr.benchmarks
DATA ?= data

.PHONY: help demo test test-core test-processing test-desktop test-site lint pytest test-long test-3.40 test-install test-debian test-sid test-wine process python qgis zip bench screenshots docs translations clean

help: ## List the targets
	@sed -n 's/^\([a-z0-9.-]*\):.*## /\1\t/p' Makefile | expand -t 14

demo: $(READY) ## Train on the Meuse survey; write three layers, a project and a picture to demo/
	$(RUN) python examples/meuse.py demo

test: lint ## Lint, types and all tests, in real QGIS
	$(MAKE) --no-print-directory --jobs=3 --output-sync=target test-core test-processing test-desktop test-site

test-core: $(READY)
	$(RUN) pytest -p no:cacheprovider tests/core

test-processing: $(READY)
	$(RUN) pytest -p no:cacheprovider tests/processing

test-desktop: $(READY)
	$(RUN) pytest --ignore=tests/core --ignore=tests/processing

# The plugin site blocks a zip for any finding of Bandit's.
test-site: .envs/checks/.ready ## Bandit on the zip, and the plain widgets under PyQt6
	rm -rf .scratch/site
	python3 tools/make_zip.py .scratch/site/deep_gnnwr.zip
	python3 -m zipfile --extract .scratch/site/deep_gnnwr.zip .scratch/site
	tools/run checks bandit --quiet --recursive .scratch/site/deep_gnnwr
	tools/run checks python -P -m deep_gnnwr.tests.qt6

lint: $(READY)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	cd .scratch/path && ../../$(RUN) mypy --config-file ../../pyproject.toml -p deep_gnnwr

pytest: $(READY)
	$(RUN) pytest $(ARGS)

test-long: $(READY) ## The slow tests, and the property tests on many more surveys; SEEDS=63:126 draws others
	$(RUN) pytest -m long $(ARGS)
	SEEDS=$(or $(SEEDS),0:63) $(RUN) pytest tests/processing/test_properties.py $(ARGS)

# QGIS 3.40's desktop crashes off screen, on an empty clipboard, so this one needs an X server.
test-3.40: ## The tests on QGIS 3.40; needs xvfb-run
	QT_QPA_PLATFORM=xcb xvfb-run --auto-servernum --server-args='-screen 0 1600x1000x24' $(MAKE) pytest ENV=qgis340

test-install: $(READY) .envs/notorch/.ready ## Install the zip and the engine into a QGIS without torch, and over the last release
	$(RUN) pytest -m install $(ARGS)

test-debian: $(READY) ## The same in Debian 13's own QGIS, which has no pip; needs root and debootstrap
	tools/debian trixie true
	$(RUN) pytest tests/test_packaging.py -m debian $(ARGS)

test-sid: ## The tests with the QGIS, Python and torch of Debian's sid; needs root and debootstrap
	tools/sid $(or $(ARGS),tests/core tests/processing tests/ui tests/test_layering.py)

test-wine: $(READY) ## The core, the worker, files and micromamba with Windows' Python; needs wine and wine64
	tools/wine -m pytest -p no:cacheprovider $(or $(ARGS),tests/windows.py tests/core)

process: $(READY) ## qgis_process ARGS, with the plugin enabled in a scratch profile
	@tools/profile $(PROFILE)
	@QGIS_CUSTOM_CONFIG_PATH="$(CURDIR)/$(PROFILE)" $(RUN) qgis_process $(ARGS)

# Without a script, Python would put this folder on its path, and our processing/ would hide QGIS's.
python: $(READY) ## Python ARGS, with deep_gnnwr and qgis importable
	@$(RUN) python $(if $(filter -%,$(firstword $(ARGS) -)),-P) $(ARGS)

qgis: $(READY) ## The desktop, with the plugin loaded
	@tools/profile $(PROFILE)
	QT_QPA_PLATFORM=$${QT_QPA_PLATFORM:-xcb} $(RUN) qgis --noversioncheck --profiles-path $(PROFILE) $(ARGS)

zip: ## dist/deep_gnnwr.zip, for QGIS's plugin installer
	python3 tools/make_zip.py dist/deep_gnnwr.zip

bench: .envs/bench/.ready ## The benchmarks, on the data in DATA; ARGS picks some (see ARGS=--help)
	$(BENCH) --data "$(DATA)" $(ARGS)

screenshots: demo ## The pictures in docs/images, from the real desktop and the data in DATA
	$(RUN) python -P -m deep_gnnwr.tools.screenshots "$(DATA)" docs/images

docs: $(READY) ## docs/algorithms.md, from the provider
	$(RUN) python -P -m deep_gnnwr.tools.reference docs/algorithms.md

translations: $(READY) ## dist/deep_gnnwr.ts, the template for Qt Linguist
	$(RUN) python -P -m deep_gnnwr.tools.translations dist/deep_gnnwr.ts

clean: ## Remove everything that the targets made
	rm -rf .envs .scratch dist demo benchmarks/results

$(MAMBA):
	@echo "Installing micromamba" >&2
	@python3 -m venv .envs/bootstrap >&2
	@.envs/bootstrap/bin/python -m pip install --quiet 'py-rattler>=0.20,<1' >&2
	@.envs/bootstrap/bin/python tools/get_micromamba.py "$(CURDIR)/.envs/micromamba" >&2

# The other environments are the default one with a line or two changed.
EDIT_default :=
EDIT_qgis340 := s/qgis=3.44/qgis=3.40/
EDIT_notorch := /What the worker/,$$d
.PRECIOUS: .envs/%/.ready

.envs/%/.ready: environment.yml | $(MAMBA)
	@echo "Installing the '$*' environment (about 1 GB, a few minutes)" >&2
	@sed '$(EDIT_$*)' environment.yml >.envs/$*.yml
	@$(MAMBA) create --yes --quiet --root-prefix "$(CURDIR)/.envs/micromamba" --prefix "$(CURDIR)/.envs/$*" --file .envs/$*.yml >&2
	@touch $@

.envs/checks/.ready: tools/checks.yml | $(MAMBA)
	@echo "Installing Bandit and PyQt6" >&2
	@$(MAMBA) create --yes --quiet --root-prefix "$(CURDIR)/.envs/micromamba" --prefix "$(CURDIR)/.envs/checks" --file $< >&2
	@touch $@

.envs/bench/.ready: benchmarks/requirements.txt benchmarks/requirements-unpinned.txt .envs/default/.ready
	tools/run default python -m venv --system-site-packages .envs/bench
	.envs/bench/bin/python -m pip install --quiet -r benchmarks/requirements.txt
	.envs/bench/bin/python -m pip install --quiet --no-deps -r benchmarks/requirements-unpinned.txt
	@touch $@
