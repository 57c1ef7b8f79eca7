.PHONY: stack archives loadtest gpu-check check-images pins

# MODEL_DIR=directory serves a model of your own; several are separated by spaces.
MODEL_FLAGS = $(addprefix --model-dir=,$(MODEL_DIR))

$(VENV)/.cluster: pyproject.toml | $(PY) $(UV)
	$(PY) -c 'import wingice, torch, ts, model_archiver, aiohttp, redis, psycopg' 2>/dev/null \
		|| $(INSTALL) -e '.[cluster,torchserve]'
	@touch $@

stack: $(VENV)/.cluster ## Run the whole cluster on loopback until Ctrl-C (MODEL_DIR=, ARGS=)
	exec $(BIN)/wingice stack $(MODEL_FLAGS) $(ARGS)

archives: $(VENV)/.cluster ## Build the TorchServe archives into model_store/ (MODEL_DIR=)
	$(BIN)/wingice service archives --out model_store $(MODEL_FLAGS)

loadtest: install ## Start a stack and hold it to its objectives with Locust (SCENARIOS=, ARGS=)
	$(PY) -m loadtests.run $(SCENARIOS) $(ARGS)

gpu-check: install ## On a GPU: compare verdicts with the CPU's, and time the handler and the deployment (ARGS=)
	$(PY) -m benchmarks.gpu $(ARGS)

check-images: install ## Build the images without Docker and run them as the manifests do (root, bubblewrap, debootstrap)
	$(PY) -m deploy.check_images $(ARGS)

pins: | $(UV) ## Move the images' Python packages to their newest versions; then run the tests with them
	$(UV) pip compile --quiet --system-certs --upgrade --no-annotate --no-header --python-version $$(cat .python-version) \
		--python-platform x86_64-manylinux_2_40 --extra cluster --extra torchserve --extra tracing pyproject.toml \
		-o deploy/constraints.txt
