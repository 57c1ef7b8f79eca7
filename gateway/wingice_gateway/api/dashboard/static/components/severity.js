// Predicted ice. Thickness level and FAA intensity share grade names, so each has its own label.

import { createDescriptionList, createHint, createNotice, createSvg, h } from "../core/dom.js";
import { capitalize, formatDuration, formatIdentifier, formatNumber, formatPercent, formatQuantity } from "../core/format.js";
import { formatConditions, getConditionLabel } from "./conditions.js";

const LEVEL_RANGES_MM = [["Light", 0, 5], ["Moderate", 5, 15], ["Heavy", 15, 30], ["Severe", 30, 60]];
const LEVEL_WIDTH_PERCENT = 100 / LEVEL_RANGES_MM.length;

function getScalePercent(thicknessMm) {
  const index = LEVEL_RANGES_MM.findIndex(([, , endMm]) => thicknessMm < endMm);
  if (index < 0) return 100;
  const [, startMm, endMm] = LEVEL_RANGES_MM[index];
  return (index + (thicknessMm - startMm) / (endMm - startMm)) * LEVEL_WIDTH_PERCENT;
}

function createScale(thicknessMm, intervalMm) {
  const [low, high] = intervalMm.map(getScalePercent);
  return createSvg("svg", { class: "scale", height: 58, "aria-hidden": "true" },
    LEVEL_RANGES_MM.map(([label, startMm], index) => [
      createSvg("rect", { class: "level", x: `${index * LEVEL_WIDTH_PERCENT}%`, width: `${LEVEL_WIDTH_PERCENT - 0.6}%`, y: 22, height: 10, rx: 2 }),
      createSvg("text", { x: `${(index + 0.5) * LEVEL_WIDTH_PERCENT}%`, y: 52, "text-anchor": "middle" }, label),
      createSvg("text", { x: `${index * LEVEL_WIDTH_PERCENT}%`, y: 12, "text-anchor": index ? "middle" : "start" }, index ? String(startMm) : "0 mm"),
    ]),
    createSvg("rect", { class: "interval", x: `${low}%`, width: `${high - low}%`, y: 22, height: 10, rx: 2 }),
    createSvg("circle", { cx: `${getScalePercent(thicknessMm)}%`, cy: 27, r: 7 }));
}

const formatInterval = (intervalMm) => `${intervalMm.map(formatNumber).join(" to ")} mm`;

/** One line, or null without a thickness. */
export function formatSeverity(severity) {
  if (severity?.max_thickness_mm == null) return null;
  return `${severity.level}, ${formatQuantity(severity.max_thickness_mm, "mm")} (${formatInterval(severity.max_thickness_interval_mm)})`;
}

function formatLevel({ level, rate_mm_h: rateMmH }, isParked) {
  if (level === "unknown") return "Level unknown";
  if (level !== "none") return capitalize(level);
  return rateMmH > 0 && !isParked ? "Ice is starting to form" : "None predicted";
}

export function createSeverityView(severity) {
  if (severity.max_thickness_mm == null) return createHint(`Thickness unknown. ${severity.reason ?? ""}`);
  const { max_thickness_mm: thicknessMm, max_thickness_interval_mm: intervalMm, time_to_next_level_s: nextLevelSeconds } = severity;
  const isParked = severity.ice_probability != null; // the in-flight scale would make any ice on the ground look harmless
  const unvalidatedLabels = severity.out_of_range.map(getConditionLabel);
  return h("div", { class: "stack severity" },
    h("div", null,
      h("p", { class: "headline" }, h("b", null, formatQuantity(thicknessMm, "mm")), h("span", null, formatLevel(severity, isParked))),
      createHint(`Greatest thickness. 90% interval: ${formatInterval(intervalMm)}.`)),
    severity.reason && createNotice(severity.reason),
    !isParked && createScale(thicknessMm, intervalMm),
    createDescriptionList([
      ["Chance of ice", formatPercent(severity.ice_probability)],
      ["Kind of ice", formatIdentifier(severity.ice_kind ?? severity.ice_type)],
      ["Surface under ice", formatQuantity(severity.covered_length_mm, "mm")],
      ["Thickness over chord", formatPercent(severity.thickness_over_chord)],
      ["Next level in", nextLevelSeconds != null && formatDuration(nextLevelSeconds)],
      ["Rate of growth", formatQuantity(severity.rate_mm_h, "mm/h")],
      ["Pilots’ (FAA) intensity", capitalize(severity.faa_intensity)],
    ]),
    unvalidatedLabels.length > 0 && createNotice(`Outside the range checked against measured ice: ${unvalidatedLabels.join(", ")}.`),
    Object.keys(severity.assumed).length > 0 && createHint(`Assumed: ${formatConditions(severity.assumed)}.`),
    severity.notes.map((note) => createHint(note)));
}
