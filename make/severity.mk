.PHONY: severity severity-bench severity-study

severity: install ## Rebuild and cross-validate the in-flight severity model, from the solver's stored runs and the tunnel data
	$(PY) -m research.severity model --tunnel $(DATA)/tunnel

severity-bench: install ## Time severity and whole flights through Python, the command line, REST and gRPC
	$(PY) -m benchmarks.severity

severity-study: install ## Repeat the XGBoost paper's study on the solver's data
	$(PY) -m research.severity study
