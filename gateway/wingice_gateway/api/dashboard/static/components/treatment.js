// A treatment with its holdover clock, and a site's weather.

import { createDescriptionList, createHint, createNotice, h } from "../core/dom.js";
import { formatClock, formatIdentifier, formatRecentTime } from "../core/format.js";
import { createIcon } from "../core/icons.js";
import { createSeverityView } from "./severity.js";

export function createClockView({ state, remaining_s: remainingSeconds }) {
  const text = { running: `${formatClock(remainingSeconds)} left`, expired: "Holdover expired", unavailable: "No holdover time" }[state];
  return h("p", { class: `holdover clock${state === "running" ? "" : " warning"}` }, createIcon("clock"), text);
}

function formatLimit({ holdover: { weather, min_minutes: minMinutes, max_minutes: maxMinutes } }) {
  return minMinutes == null ? "None" : `${minMinutes} to ${maxMinutes} min, ${formatIdentifier(weather).toLowerCase()}`;
}

export function createTreatmentDetails(treatment, formatTime = formatRecentTime) {
  const { fluid, concentration_pct: concentration, limits, expires_at: expiresAt } = treatment;
  return [
    treatment.reason && createNotice(treatment.reason),
    createDescriptionList([
      ["Fluid", `${fluid}, ${concentration}%`],
      ["Started", formatTime(treatment.started_at)],
      ["Holdover time", limits.length > 0 && formatLimit(limits.at(-1))],
      ["Shortened from", limits.length > 1 && formatLimit(limits[0])],
      ["Clock ends", expiresAt && formatTime(expiresAt)],
      ["Entered by", treatment.by],
    ]),
  ];
}

export function createWeatherView(weather, formatTime = formatRecentTime) {
  return h("div", { class: "stack" },
    h("p", { class: "metar" }, weather.metar),
    weather.is_stale
      ? createNotice(`Stale: observed ${formatTime(weather.observed_at)}.`)
      : createHint(`Observed ${formatTime(weather.observed_at)}. Ice predicted for one hour parked:`),
    weather.severity ? createSeverityView(weather.severity) : createNotice("The severity model did not answer."));
}
