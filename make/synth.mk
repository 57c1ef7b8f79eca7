.PHONY: pictures generator-figures generator-speed solver-checks

PICTURES ?= 1000

pictures: $(VENV)/.base ## Generate images with masks in build/pictures (PICTURES=1000; resumes)
	$(PY) -m wingice.synth build/pictures --count $(PICTURES) \
		$(addprefix --panoramas ,$(wildcard $(DATA)/photos/backgrounds))

generator-figures: $(VENV)/.base ## Regenerate the bundled samples and the generator's contact sheet
	$(PY) -m research.generator_figures --samples model_store/wingice_models/samples --sheet docs/images/generator.jpg

generator-speed: $(VENV)/.base ## Time the image generator on one core
	OMP_NUM_THREADS=1 $(PY) -m research.generator_figures --time

solver-checks: install ## Compare the accretion solver with published tables and measured ice
	$(PY) -m research.solver_validation --tunnel $(DATA)/tunnel
