"""Joins weather, treatments and inspections to the record and the board."""

import asyncio
import contextlib
import hashlib
import logging
import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from wingice.domain.assessment import Assessment
from wingice.domain.conditions import Conditions
from wingice.errors import InvalidInput, Unavailable
from wingice.holdover.tables import HoldoverTables
from wingice.pipeline.core import Pipeline
from wingice_gateway.ground import inspection_store, treatment_store
from wingice_gateway.ground.inspections import Inspection, InspectionRequest, Photo, SignOffRequest, Surface
from wingice_gateway.ground.polling import WeatherPoller
from wingice_gateway.ground.treatments import Treatment, TreatmentRequest
from wingice_gateway.ground.weather import SiteReport, SiteWeather
from wingice_gateway.monitoring.subsystem import CameraSubsystem
from wingice_gateway.settings import GatewaySettings
from wingice_gateway.storage.frame import Frame

_REFRESH_INTERVAL_S = 1.0
_MAX_BACKDATING = timedelta(hours=12)
_DEVICE_CLOCK_TOLERANCE = timedelta(minutes=1)
_TILE_FIELDS = {"state", "expires_at", "remaining_s", "fluid", "concentration_pct", "tail_number", "reason"}

log = logging.getLogger(__name__)


def _get_now() -> datetime:
    return datetime.now(UTC)


class GroundOperations:
    """The record is the truth. A copy of its live part serves the board, and keeps running in an outage."""

    def __init__(
        self, settings: GatewaySettings, tables: HoldoverTables, pipeline: Pipeline, cameras: CameraSubsystem
    ) -> None:
        self.tables, self.database = tables, cameras.database
        self._pipeline, self._cameras, self._default_site = pipeline, cameras, settings.site
        self.poller = (
            WeatherPoller(str(settings.weather_url), settings.weather_poll_s, self.add_reports)
            if settings.weather_url
            else None
        )
        self._reports: dict[str, SiteReport] = {}  # the newest, by site
        self._treatments: dict[str, Treatment] = {}  # the open ones, by stand
        self._monotonic_deadlines: dict[
            int, float
        ] = {}  # setting the clock back must not lengthen a holdover
        self._refresh_lock = asyncio.Lock()
        self._tasks: list[asyncio.Task[None]] = []
        cameras.board.get_site_weather = self._get_site_conditions
        cameras.board.get_holdover = self._get_tile_clock

    async def start(self) -> None:
        jobs = [self._run_clocks(), *([self.poller.run()] if self.poller else [])]
        self._tasks = [asyncio.create_task(job) for job in jobs]

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def add_reports(self, reports: Sequence[SiteReport]) -> None:
        await self.database.run(treatment_store.store_reports, reports, self.tables, _get_now())
        await self._refresh_after_write()

    async def list_weather(self) -> list[SiteWeather]:
        await self._refresh()
        return await asyncio.gather(*map(self._describe_report, self._reports.values()))

    async def start_treatment(self, request: TreatmentRequest, key_name: str | None) -> Treatment:
        now = _get_now()
        stand = self._resolve_stand(request.stand)
        if (site := self._resolve_site(request.site, stand)) is None:
            raise InvalidInput(
                "site is required, because neither this stand's camera nor the server has one."
            )
        if self.tables.list_fluids() and (error := self.tables.check_fluid(request)):
            raise InvalidInput(error)
        started_at = (request.started_at or now).astimezone(UTC)
        if not now - _MAX_BACKDATING <= started_at <= now + _DEVICE_CLOCK_TOLERANCE:
            raise InvalidInput(
                f"started_at={started_at:%Y-%m-%dT%H:%MZ} must lie in the 12 hours before {now:%Y-%m-%dT%H:%MZ}."
            )
        resolved = {
            "stand": stand,
            "site": site,
            "started_at": min(started_at, now),
            "entered_at": now,
            "key_name": key_name,
        }
        treatment = Treatment.model_validate(request.model_dump() | resolved)
        await self.database.run(
            treatment_store.start_treatment, treatment, self.tables, self._cameras.insert_event
        )
        await self._refresh_after_write()
        return self._evaluate_clock(treatment)

    async def close_treatment(self, treatment_id: int, by: str) -> Treatment:
        treatment = await self.database.run(
            treatment_store.close_treatment, treatment_id, by, _get_now(), self._cameras.insert_event
        )
        await self._refresh_after_write()
        return self._evaluate_clock(treatment)

    async def list_treatments(
        self, tail_number: str | None, is_open: bool, before: int | None, limit: int
    ) -> list[Treatment]:
        treatments = await self.database.run(
            treatment_store.list_treatments, tail_number, is_open, before, limit
        )
        return [self._evaluate_clock(treatment) for treatment in treatments]

    async def create_inspection(self, request: InspectionRequest) -> Inspection:
        stand = self._resolve_stand(request.stand) if request.stand else None
        resolved = {"stand": stand, "site": self._resolve_site(request.site, stand), "started_at": _get_now()}
        inspection = Inspection.model_validate(request.model_dump() | resolved)
        return await self.get_inspection(
            await self.database.run(inspection_store.create_inspection, inspection)
        )

    async def get_inspection(self, inspection_id: int) -> Inspection:
        inspection = await self.database.run(inspection_store.get_inspection, inspection_id, _get_now())
        if not inspection.sign_off:
            await self._refresh()
            site = inspection.site or (inspection.treatment.site if inspection.treatment else "")
            if report := self._reports.get(site):
                inspection.weather = await self._describe_report(report)
        return inspection

    async def add_photo(
        self, inspection_id: int, surface: Surface, image: bytes, assessment: Assessment
    ) -> Inspection:
        if "segmentation" in assessment.unavailable:
            raise Unavailable(
                "The segmentation model did not answer, so the photograph is not stored. Try again."
            )
        photo = Photo(
            surface=surface,
            added_at=_get_now(),
            sha256=await asyncio.to_thread(lambda: hashlib.sha256(image).hexdigest()),
            low_confidence=assessment.is_low_confidence,
            model_hash=assessment.models.get("segmentation"),
            **assessment.model_dump(include={"verdict", "reasons", "confidence", "coverage", "extent"}),
        )
        preview = await asyncio.to_thread(
            Frame(image, assessment.mask, assessment.verdict == "ice_detected").render_preview
        )
        await self.database.run(inspection_store.add_photo, inspection_id, photo, image, preview)
        return await self.get_inspection(inspection_id)

    async def sign_inspection(
        self, inspection_id: int, request: SignOffRequest, key_name: str | None
    ) -> Inspection:
        weather = (await self.get_inspection(inspection_id)).weather
        return await self.database.run(
            inspection_store.sign_inspection, inspection_id, request, key_name, weather, _get_now()
        )

    def _resolve_stand(self, stand: str) -> str:
        """Return the camera's or open clock's own spelling, so that `stand 4` reaches the tile of `Stand 4`."""
        names = [*self._cameras.board.get_sites(), *self._treatments]
        return (
            stand
            if stand in names
            else next((name for name in names if name.casefold() == stand.casefold()), stand)
        )

    def _resolve_site(self, site: str | None, stand: str | None) -> str | None:
        return site or self._cameras.board.get_sites().get(stand or "") or self._default_site

    async def _describe_report(self, report: SiteReport) -> SiteWeather:
        weather = SiteWeather(**report.model_dump(), is_stale=report.is_stale_at(_get_now()))
        with contextlib.suppress(Unavailable):
            conditions = Conditions(
                parked=True, metar=report.metar, metar_is_stale=weather.is_stale, exposure_min=60
            )
            weather.severity = await self._pipeline.predict_severity(conditions)
        return weather

    def _get_site_conditions(self, site: str | None) -> dict[str, Any]:
        report = self._reports.get(site or self._default_site or "")
        return {"metar": report.metar, "metar_is_stale": report.is_stale_at(_get_now())} if report else {}

    def _get_tile_clock(self, stand: str) -> dict[str, Any] | None:
        if (treatment := self._treatments.get(stand)) is None:
            return None
        return {
            "treatment_id": treatment.id,
            **self._evaluate_clock(treatment).model_dump(mode="json", include=_TILE_FIELDS),
        }

    def _evaluate_clock(self, treatment: Treatment) -> Treatment:
        now = _get_now()
        if treatment.expires_at and treatment.id in self._monotonic_deadlines:
            remaining = timedelta(seconds=self._monotonic_deadlines[treatment.id] - time.monotonic())
            now = max(now, treatment.expires_at - remaining)
        return treatment.evaluate_clock(now, self._reports.get(treatment.site))

    async def _refresh(self) -> None:
        async with self._refresh_lock:  # an older read must not overwrite a newer one
            self._reports, treatments = await self.database.run(treatment_store.load_live_state)
            self._treatments = {treatment.stand: treatment for treatment in treatments}
            offset_s = time.monotonic() - time.time()
            self._monotonic_deadlines = {
                each.id: min(
                    each.expires_at.timestamp() + offset_s, self._monotonic_deadlines.get(each.id, math.inf)
                )
                for each in treatments
                if each.expires_at
            }

    async def _refresh_after_write(self) -> None:
        with contextlib.suppress(Unavailable):  # the write is stored, so it must not be reported as failed
            await self._refresh()

    async def _run_clocks(self) -> None:
        while True:
            try:
                await self._refresh()
                clocks = [self._evaluate_clock(treatment) for treatment in self._treatments.values()]
                if due_ids := {
                    clock.id for clock in clocks if clock.remaining_s == 0 and not clock.alerted_at
                }:
                    await self.database.run(
                        treatment_store.raise_alerts, due_ids, _get_now(), self._cameras.insert_event
                    )
            except Unavailable:
                pass  # the board reports the outage; due alerts are raised when it ends
            except Exception:
                log.exception("The holdover clocks could not be updated.")
            await asyncio.sleep(_REFRESH_INTERVAL_S)
