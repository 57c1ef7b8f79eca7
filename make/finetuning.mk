.PHONY: own-generated own-photographs

FINETUNING_BENCHMARK = $(PY) -m benchmarks.finetuning

own-generated: ## Measure adapt, train and thickness on two generated rigs (about 6 minutes)
	for view in tunnel_front tunnel_side; do $(FINETUNING_BENCHMARK).generated $$view build/own/$$view || exit; done

own-photographs: ## Measure train and adapt on photographs (needs the folds of `make gallery`)
	$(FINETUNING_BENCHMARK).photographs train $(DATA)/photos naca_swept_airfoil build/segmentation build/own/swept
	$(FINETUNING_BENCHMARK).photographs adapt $(DATA)/photos naca_swept_airfoil build/segmentation build/own/swept-adapt
