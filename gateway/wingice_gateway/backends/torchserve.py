"""Segmentation by TorchServe. No other part of the gateway knows that it is TorchServe."""

import asyncio
from contextlib import nullcontext

from wingice.codecs.backend import SEGMENT_PATH, BackendResponse, SegmentHeader
from wingice.domain.assessment import Segmentation
from wingice.imaging.decode import SourceImage
from wingice.pipeline.protocols import BackendResult, SegmentJob
from wingice_gateway.backends.client import BackendClient

_RESPONSE_TYPE = BackendResponse[Segmentation]


class RemoteSegmenter(BackendClient):
    def __init__(self, url: str) -> None:
        super().__init__("segmentation", url, SEGMENT_PATH)
        self._large_image_lock = (
            asyncio.Lock()
        )  # or large images would occupy every worker and exhaust its memory

    async def segment_image(self, job: SegmentJob) -> BackendResult[Segmentation]:
        image = SourceImage(
            job.image
        )  # parses only the header, and rejects an invalid one without a round trip
        header = SegmentHeader(model=job.model, region=job.region, include=job.include, focus=job.focus)
        async with self._large_image_lock if image.is_large else nullcontext():
            return await self.send_request(SEGMENT_PATH, header.encode_line() + job.image, _RESPONSE_TYPE)
