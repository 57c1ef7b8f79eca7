.PHONY: demo measure-board kill-test soak

demo: $(VENV)/.base ## Run the dashboard with simulated cameras
	$(BIN)/wingice demo

measure-board: install ## Time camera faults, alerts under overload, and pages over 1,000,000 events
	$(PY) -m loadtests.monitoring.cameras faults
	$(PY) -m loadtests.monitoring.overload
	$(PY) -m loadtests.monitoring.scale
	$(PY) -m loadtests.monitoring.scale --postgresql

kill-test: install ## Kill a loaded gateway 200 times, and check that no event or alert is lost
	$(PY) -m loadtests.monitoring.kills --kills 100
	$(PY) -m loadtests.monitoring.kills --kills 100 --postgresql

soak: install ## Run twelve 1080p RTSP cameras against the board for ten minutes
	$(PY) -m loadtests.monitoring.cameras soak
