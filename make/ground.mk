.PHONY: ground ground-speed

ground: install ## Rebuild the ground icing model, and score it leaving out one winter at a time
	$(PY) -m research.ground $(DATA)/ground model_store/wingice_models/severity

ground-speed: install ## Time the ground icing model on 10,000 real reports
	$(PY) -m research.ground.speed $(DATA)/ground
