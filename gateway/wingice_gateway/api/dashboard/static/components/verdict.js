// Display text for verdicts and their reasons.

import { createHint, createNotice, h } from "../core/dom.js";
import { capitalize, formatIdentifier, formatPercent } from "../core/format.js";
import { createIcon } from "../core/icons.js";
import { LOW_CONFIDENCE } from "../domain-constants.js";

export const VERDICT_LABELS = { ice_detected: "Ice detected", cannot_assess: "Cannot assess", no_ice_seen: "No ice seen", unknown: "Not known" };

// Reasons that are not listed are shown by formatIdentifier.
const REASON_LABELS = {
  obstructed: "View obstructed",
  no_wing: "No wing in view",
  unconfirmed_ice: "Possible ice, in one frame",
  duplicate_sender: "Two senders use this name",
  record_unavailable: "Earlier ice not known",
};

const REMEDIES = {
  wing_too_small: "Move closer or zoom in. On a camera, draw the wing region.",
  no_wing: "Point the camera at the wing. On a camera, check the wing region.",
  blurred: "Check the focus, and the lens for water or fluid.",
  obstructed: "Clear the lens.",
  too_dark: "Light the wing.",
  frozen_feed: "The camera repeats one picture. Restart it.",
  duplicate_sender: "Give each camera its own name.",
  record_unavailable: "The server has restarted and cannot read its record yet.",
  unknown_bit_depth: "Save the picture with 8 bits a channel.",
  multiple_pages: "Send each page as its own picture.",
};

export const formatReasons = (reasons) => reasons.map((reason) => REASON_LABELS[reason] ?? formatIdentifier(reason)).join(", ");

/** Extent and coverage for ice; otherwise the reasons, if any. */
export function formatFinding({ verdict, extent, coverage, reasons }) {
  if (verdict !== "ice_detected") return formatReasons(reasons ?? []);
  return [capitalize(extent), coverage != null && `${formatPercent(coverage)} of wing`].filter(Boolean).join(", ");
}

/** Text and a distinct icon, so that the verdict never depends on colour. */
export const createVerdictBadge = (verdict, label = VERDICT_LABELS[verdict]) => h("span", { class: `badge ${verdict}` }, createIcon(verdict), label);

/** What a person should do about a camera reading or an assessment. */
export function createAdvice({ verdict, reasons, disagreement, confidence }) {
  if (verdict === "cannot_assess") return createHint(["Inspect the wing by eye.", ...reasons.map((reason) => REMEDIES[reason])].filter(Boolean).join(" "));
  return [
    verdict === "no_ice_seen" && confidence < LOW_CONFIDENCE && createNotice("Low confidence: this verdict may be wrong. Inspect the wing by eye."),
    disagreement && verdict === "no_ice_seen" && createNotice("The conditions predict ice that the picture does not show. Clear ice can hide: check by hand."),
  ];
}
