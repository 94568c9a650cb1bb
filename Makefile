# Each target makes the virtual environment and installs what it needs.
# ARGS="..." passes settings to autovae, or options to pytest and the benchmark.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# A failed run (status 1) shows in the table, so the later steps still run, and the target fails at
# its end. A mistake (status 2) stops it at once.
STEPS = @status=0; \
	step() { echo autovae "$$@"; $(BIN)/autovae "$$@" || { [ $$? -eq 1 ] && status=1; } || exit 2; }; \
	$1 exit $$status
# A search takes settings that a grid does not, and the other way round.
GRID = $(filter-out search.% hydra.sweeper.%,$1)
SEARCH = $(filter-out pair=%,$1)
DIRECTORIES = $(filter output_dir=% published=%,$1)
CONTROLS_1 = preset=table1_gaussian_swapped,table1_student_t_swapped,table1_autoencoder
CONTROLS_2 = preset=table2_gaussian_swapped,table2_student_t_swapped
# At alpha 0 these are cells of Table VI.
FIG5_PAIRS = normal_normal,logistic_normal,laplace_normal,laplace_laplace
SOURCE = $(or $(patsubst output_dir=%,%,$(filter output_dir=%,$(ARGS))),$(dir $(wildcard outputs/runs)))
# At K = 50 an epoch costs twelve times as much.
SHORT_SEARCH = hydra.sweeper.n_trials=26 search.trial_epochs=10 search.finalists=1 search.seeds=1
# FIDs compare only at one precision, so it must not depend on the machine.
REST = published=outputs/paper metrics.precision=bfloat16 $(ARGS)
THREE_SEEDS = seed=0,1,2
K1_ROWS = row=a,b,c,d,e,f

# The steps of each table, as functions of the settings.
CELLS = step sweep=table6 $(GRID);
AUTO = step sweep=auto dataset=mnist row=a,b,c,d,e,f,g $(SEARCH);
TABLE = step sweep=$2 $1; step report table=$2 $(DIRECTORIES);
ORDERS = step sweep=fig5 divergence.alpha=0.5,1 $(GRID); \
	step sweep=table6 row=g pair=$(FIG5_PAIRS) $(GRID); \
	step sweep=fig5 preset=autovae $(GRID) pair=normal_normal;
FIG5 = $(ORDERS) step sweep=auto dataset=mnist divergence=renyi $(SEARCH);
FIGURES = $(FIG5) step sweep=table6 row=g $(GRID); step sweep=auto dataset=mnist row=g $(SEARCH); \
	$(foreach name,table1 table2,step sweep=$(name) $(filter-out pair=%,$(GRID));) \
	step figures $(DIRECTORIES);
PAPER = $(foreach name,table1 table2,$(call TABLE,metrics=bounds $(THREE_SEEDS) $(REST),$(name))) \
	$(call TABLE,metrics=bounds $(CONTROLS_1) $(REST),table1) \
	$(call TABLE,metrics=bounds $(CONTROLS_2) $(REST),table2) \
	$(call CELLS,$(REST)) \
	$(call CELLS,metrics=bounds row=b $(THREE_SEEDS) $(REST)) \
	$(call AUTO,$(K1_ROWS) $(REST)) \
	$(call AUTO,row=g $(SHORT_SEARCH) $(REST)) \
	$(call ORDERS,metrics=bounds $(REST))

.NOTPARALLEL:
.PHONY: help run test lint bench gpu cells auto table6 table1 table2 orders fig5 figures paper methods beyond publish

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9 ]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' Makefile

run: $(VENV)/has-base ## Train and score one model; by default on the embedded sample
	$(BIN)/autovae $(ARGS)

cells: $(VENV)/has-base ## Train the fixed cells that AutoVAE's Table VI lacks
	$(call STEPS,$(call CELLS,$(ARGS)))

auto: $(VENV)/has-base ## Search for the cells that its Auto column lacks
	$(call STEPS,$(call AUTO,$(ARGS)))

table6: $(VENV)/has-base ## Both, and print the table
	$(call STEPS,$(call CELLS,$(ARGS)) $(call AUTO,$(ARGS)) step report table=$@ $(call DIRECTORIES,$(ARGS));)

table1 table2: $(VENV)/has-base ## Train and print the Student-t paper's tables
	$(call STEPS,$(call TABLE,$(ARGS),$@))

orders: $(VENV)/has-base ## Train the lines that AutoVAE's Fig. 5 lacks: four pairs and the paper's mixture
	$(call STEPS,$(call ORDERS,$(ARGS)))

fig5: $(VENV)/has-base ## Those, and a search at alpha 0.5
	$(call STEPS,$(call FIG5,$(ARGS)))

figures: $(VENV)/has-base ## Train what all the papers' figures lack, and draw them
	$(call STEPS,$(call FIGURES,$(ARGS)))

paper: $(VENV)/has-base ## Run what the reproduction in outputs/paper still lacks; `make publish` then adds it
	$(call STEPS,$(PAPER))

methods: $(VENV)/has-base ## Train every method of AutoVAE's Table I on MNIST, and compare them
	$(call STEPS,$(call TABLE,metrics.likelihood_examples=2000 $(ARGS),$@))

beyond: $(VENV)/has-base ## Search past the paper's design space on MNIST
	$(BIN)/autovae sweep=wide dataset=mnist hydra.sweeper.study_name=beyond hydra.sweeper.n_trials=16 $(ARGS)

publish: $(VENV)/has-base ## Add finished runs to outputs/paper, and rebuild its tables and the docs'
	$(BIN)/python scripts/publish.py $(SOURCE)

test: $(VENV)/has-dev ## Run the tests
	$(BIN)/pytest -q -n auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/has-dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench ## Time autovae beside its peers
	$(BIN)/python scripts/bench $(ARGS)

gpu: $(VENV)/has-dev $(VENV)/has-bench ## On a GPU: its tests, its results against the CPU's, its speed
	$(BIN)/pytest -q -m cuda -n auto --maxprocesses 12; status=$$?; \
	$(BIN)/python scripts/bench gpu && exit $$status

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/has-%
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@
