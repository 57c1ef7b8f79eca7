.PHONY: video-speed video-shape load-motion-jpeg

video-speed: ## Measure the time and memory of wingice video on 1080p H.264
	$(PY) -m benchmarks.video build/video --minutes 5
	$(PY) -m benchmarks.video build/video --minutes 5 20 --keyframe-interval-s 1 --models fast

video-shape: ## Measure the error of ice shapes from wingice video on generated side views
	$(PY) -m benchmarks.video_shape

load-motion-jpeg: ## Check that motion-JPEG cameras keep one connection and raise one alert (1 minute)
	$(PY) -m loadtests.motion_jpeg
