"""A treatment and its holdover clock, which weather can shorten but never lengthen. No I/O."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field

from wingice.camera.config import PlainName, Site
from wingice.domain.ground import FluidApplication, Holdover
from wingice.domain.metar import parse_report
from wingice.holdover.tables import HoldoverTables
from wingice_gateway.ground.tail_numbers import TailNumber
from wingice_gateway.ground.weather import SiteReport

ClockState = Literal["running", "expired", "unavailable"]


class TreatmentRequest(FluidApplication):
    stand: PlainName = Field(description="The camera whose tile shows the clock, or any name.")
    by: PlainName = Field(description="The person who enters the treatment.")
    tail_number: TailNumber | None = None
    site: Site | None = Field(None, description="If absent: the camera's site, then the server's.")
    started_at: AwareDatetime | None = Field(
        None, description="Start of the final application. Now if absent."
    )


class HoldoverLimit(BaseModel):
    """A report that set or shortened the clock."""

    metar: str
    holdover: Holdover
    expires_at: datetime


class Treatment(BaseModel):
    id: int = 0
    stand: str
    site: str
    tail_number: str | None
    fluid: str
    concentration_pct: float
    daylight: bool | None
    by: str
    key_name: str | None = Field(description="The API key with which it was entered.")
    started_at: datetime
    entered_at: datetime
    state: ClockState = "unavailable"
    expires_at: datetime | None = Field(
        None, description="The start plus the lower end of the shortest range."
    )
    remaining_s: float | None = None
    reason: str | None = None
    limits: list[HoldoverLimit] = Field(default_factory=list, description="Oldest first.")
    alerted_at: datetime | None = None
    closed_at: datetime | None = None
    closed_by: str | None = None

    def apply_report(self, report: SiteReport, tables: HoldoverTables, now: datetime) -> None:
        """Shorten the clock if `report` gives an earlier end than any before it."""
        # Daylight at entry says nothing of a later report's.
        daylight = self.daylight if report.observed_at <= self.entered_at else False
        application = FluidApplication(
            fluid=self.fluid, concentration_pct=self.concentration_pct, daylight=daylight
        )
        holdover = tables.look_up_report(application, parse_report(report.metar), now.date())
        if holdover.min_minutes is not None:
            expires_at = self.started_at + timedelta(minutes=holdover.min_minutes)
        elif holdover.weather == "active_frost" or (tables.check_fluid(application) and not self.limits):
            # Nothing is falling, or there are no tables: no time can be given, but none has ended.
            self.reason = self.reason if self.limits else holdover.reason
            return
        else:
            expires_at = min(max(report.observed_at, self.started_at), now)
        if self.expires_at is None or expires_at < self.expires_at:
            self.expires_at, self.reason = expires_at, holdover.reason
            self.limits.append(HoldoverLimit(metar=report.metar, holdover=holdover, expires_at=expires_at))

    def evaluate_clock(self, now: datetime, newest_report: SiteReport | None = None) -> Treatment:
        """Return a copy with the clock's state at `now`, or at its closing."""
        if self.expires_at is None:
            return self.model_copy()
        remaining_s = (
            0 if self.alerted_at else max((self.expires_at - (self.closed_at or now)).total_seconds(), 0)
        )
        state: ClockState = "running" if remaining_s else "expired" if self.reason is None else "unavailable"
        reason = self.reason
        if state == "running" and not self.closed_at and newest_report and newest_report.is_stale_at(now):
            reason = "The weather report is stale, so the clock may be too long."
        return self.model_copy(
            update={"state": state, "remaining_s": round(remaining_s, 1), "reason": reason}
        )

    def describe(self) -> str:
        aircraft = f" on {self.tail_number}" if self.tail_number else ""
        return f"Fluid {self.fluid} at {self.concentration_pct:g}%{aircraft}, applied at {self.started_at:%H:%M} UTC."
