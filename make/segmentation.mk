.PHONY: traced general fast gallery segmentation-figures study

SEGMENTATION = $(PY) -m research.segmentation --data $(DATA)
SEGMENTATION_WORK = build/segmentation
BASE_REVISION = d1d9425
CONTINUED_WORK = build/segmentation-from-$(BASE_REVISION)
TRACE = $(PY) -m wingice.synth.traced --first 1000000 --count 147 --panoramas $(DATA)/photos/backgrounds
CONTINUED = $(SEGMENTATION) --work $(CONTINUED_WORK) --base $(CONTINUED_WORK)/model_store/wingice_models

$(CONTINUED_WORK)/model_store: | install
	$(TRACE) $(CONTINUED_WORK)/traced
	git archive $(BASE_REVISION) model_store | tar -x -C $(CONTINUED_WORK)

general: $(CONTINUED_WORK)/model_store ## Rebuild the general model from its base and put it in model_store (CPU, LLVM 19; resumes)
	$(CONTINUED) prepare continue test bundle --models general

fast: $(CONTINUED_WORK)/model_store ## Rebuild the fast model from its base and put it in model_store (CPU, LLVM 19; resumes)
	$(CONTINUED) prepare continue test bundle --models fast

segmentation-figures: $(CONTINUED_WORK)/model_store ## Rebuild both models, and also score them on generated images
	$(CONTINUED) prepare continue test bundle check --checks tunnel_front tunnel_side stills

traced: install ## Path-trace the source images for gallery (LLVM 19; resumes)
	$(TRACE) $(SEGMENTATION_WORK)/traced

gallery: traced ## Train both models from scratch and cross-validate them; draws build/segmentation/*-gallery.png (a GPU; resumes)
	$(SEGMENTATION) --work $(SEGMENTATION_WORK) prepare train calibrate cross-validate test

study: install ## Repeat the paper's comparison of networks, small enough for two cores (ARGS='--width 384 --steps 5000' for more)
	$(SEGMENTATION) --work $(SEGMENTATION_WORK) study $(ARGS)
