.PHONY: bench

bench: install ## Time every interface and the peers (Linux, Java 17, Redis; ARGS=--help lists the sections)
	$(PY) -m benchmarks $(ARGS)
