"""The TorchServe handler for every model and device. TorchServe requires this module to define exactly one class."""

import gc
import logging
from pathlib import Path
from typing import Any

import cv2

from wingice.codecs import logs, problems, tracing
from wingice.codecs.asgi import to_wingice_error
from wingice.codecs.backend import BackendResponse, Catalogue, SegmentHeader
from wingice.errors import InvalidInput, WingiceError
from wingice.pipeline.protocols import BackendResult, SegmentJob
from wingice.segmentation.batch import BatchSegmenter, Outcome
from wingice_segmentation.readiness import start_readiness_server

log = logging.getLogger("wingice_segmentation.handler")  # TorchServe imports this file as `handler`


class Handler:
    def initialize(self, context: Any) -> None:
        """A worker accepts requests only after each of its models has made a prediction."""
        settings, properties = context.model_yaml_config["handler"], context.system_properties
        logs.configure_json_logging(settings["log_level"])
        cv2.setNumThreads(0)  # parallelism is across images
        device = None
        if settings["device"] == "gpu":
            from wingice.segmentation.device import select_assigned_gpu

            device = select_assigned_gpu(properties["gpu_id"])
        directories = [Path(properties["model_dir"], name) for name in settings["directories"]]
        self._segmenter = BatchSegmenter(directories, device=device)
        self._segmenter.warm_up()
        self._catalogue = Catalogue.from_models(self._segmenter.models.values())
        gc.freeze()  # or each full collection traverses all of torch's objects and stalls a request
        start_readiness_server()

    def handle(self, requests: list[dict[str, Any]], context: Any) -> list[str]:
        responses, jobs = [""] * len(requests), {}
        for index, request in enumerate(requests):
            context.set_response_content_type(index, "application/json")
            if not (body := request.get("body")):
                responses[index] = self._catalogue.model_dump_json()
                continue
            try:
                header, image = SegmentHeader.split_body(body)
            except InvalidInput as error:
                responses[index] = self._encode_response(error, index, context)
            else:
                jobs[index] = SegmentJob(image, header.model, header.region, header.include, header.focus)
        outcomes = self._segmenter.segment_jobs(list(jobs.values()))
        if any(not isinstance(outcome, BackendResult | WingiceError) for outcome in outcomes):
            self._exit_unless_healthy()
        for index, outcome in zip(jobs, outcomes, strict=True):
            fields = {
                "model": jobs[index].model,
                "batch": len(jobs),
                "ok": not isinstance(outcome, Exception),
            }
            with tracing.trace_request("segment", context.get_all_request_header(index)):
                responses[index] = self._encode_response(outcome, index, context)
                log.info("segmented", extra={"fields": fields})
        return responses

    def _exit_unless_healthy(self) -> None:
        """A CUDA error persists for the life of the process, so exit and let TorchServe start a new worker."""
        try:
            self._segmenter.warm_up()
        except Exception:
            log.exception("worker can no longer predict")
            raise SystemExit(1) from None

    def _encode_response(self, outcome: Outcome, index: int, context: Any) -> str:
        if isinstance(outcome, Exception):
            problem = problems.encode_problem(to_wingice_error(outcome))
            context.set_response_status(problem.status, problem.title, index)
            return problem.model_dump_json()
        return BackendResponse(
            value=outcome.value,
            model_hash=outcome.model_hash,
            fingerprint=self._catalogue.fingerprint,
            stage_seconds=dict(outcome.stage_seconds),
        ).model_dump_json()
