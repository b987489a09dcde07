PYTHON ?= python3
DATA ?= ../shared/data
PEER_EPOCHS ?= 3
BIN := .venv/bin
READY := .venv/installed

# uv leaves no bytecode, and without it each stage would compile MLflow and Prefect again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo lint check test benchmark cameras speed lock

install: $(READY)

# pip takes torch, because it uses wheels already on the machine; uv takes the rest, in seconds.
$(READY): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock torch torchvision uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements.lock --editable .
	@$(BIN)/python -c 'import cv2' || { echo 'OpenCV needs: apt install libgl1 libglib2.0-0'; exit 1; }
	touch $@

demo: $(READY)
	$(BIN)/python -m beltwatch.demo build/demo

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal --durations 15

benchmark: $(READY)
	$(BIN)/python benchmarks/three_cameras.py $(DATA) build/benchmark

cameras: $(READY)
	PYTHONPATH=benchmarks $(BIN)/python -m real_cameras $(DATA) $(PARTS)

speed: $(READY)
	PYTHONPATH=benchmarks $(BIN)/python -m speed $(DATA) build/speed \
		--peer-epochs $(PEER_EPOCHS) --rows $(ROWS)

# Not uv.lock, which records the registry's address.
lock: $(READY)
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock
