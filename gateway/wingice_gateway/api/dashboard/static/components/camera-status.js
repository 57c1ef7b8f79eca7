// The displayed status of a camera, shared by its tile and its page.

import { formatClock, formatRecentTime } from "../core/format.js";
import { formatFinding, formatReasons, VERDICT_LABELS } from "./verdict.js";

// For how long a tile mentions ice that did not open an episode, or whose episode has closed.
const RECENT_ICE_MS = 30 * 60_000;
const HOLDOVER_WARNING_S = 5 * 60;

function describeHoldover({ state, remaining_s: remainingSeconds, reason }) {
  if (state === "expired") return { text: "Holdover expired", isWarning: true };
  if (state !== "running") return { text: "No holdover time", isWarning: true };
  const text = `Holdover ${formatClock(Math.max(remainingSeconds, 0))} left`;
  return { text: reason ? `${text}. ${reason}` : text, isWarning: Boolean(reason) || remainingSeconds < HOLDOVER_WARNING_S };
}

function listWarnings(camera, nowMs) {
  const { verdict, unconfirmed, ice_last_seen_at: iceLastSeenAt } = camera;
  const hasRecentIce = Boolean(camera.icing_since) || nowMs - Date.parse(iceLastSeenAt) < RECENT_ICE_MS;
  const isIceInView = verdict === "ice_detected" && !unconfirmed;
  return [
    unconfirmed === "ice_detected" ? "Ice in the last frame" : !isIceInView && hasRecentIce && `Ice last seen ${formatRecentTime(iceLastSeenAt)}`,
    unconfirmed === "cannot_assess" && "Last frame could not be assessed",
    verdict === "ice_detected" && formatReasons(camera.reasons),
    camera.disagreement && verdict === "no_ice_seen" && "Conditions predict ice",
    camera.low_confidence && "Low confidence",
    camera.unavailable.includes("severity") && "Severity unavailable",
  ].filter(Boolean);
}

/**
 * Returns `{ verdict, label, summary, warnings, holdover, hasWarning, priority }`; a lower `priority` is more urgent.
 * An open icing episode is displayed as ice even while the camera is dark or silent.
 */
export function getCameraStatus(camera, nowMs, isDisconnected = false) {
  const isIceOutOfView = Boolean(camera.icing_since) && camera.verdict !== "ice_detected";
  const verdict = isIceOutOfView ? "ice_detected" : camera.verdict;
  const label = isIceOutOfView ? "Ice, now out of view" : VERDICT_LABELS[verdict];
  if (isDisconnected) {
    return { verdict: "unknown", label: VERDICT_LABELS.unknown, summary: `Was: ${label.toLowerCase()}`, warnings: [], holdover: null, hasWarning: false, priority: 0 };
  }
  const level = !["none", "unknown"].includes(camera.level) && `predicted ${camera.level}`;
  const finding = isIceOutOfView ? formatReasons(camera.reasons) : formatFinding(camera);
  const warnings = listWarnings(camera, nowMs);
  const holdover = camera.holdover ? describeHoldover(camera.holdover) : null;
  const hasWarning = warnings.length > 0 || Boolean(holdover?.isWarning);
  const priority = [verdict === "ice_detected", verdict === "cannot_assess", hasWarning, holdover, true].findIndex(Boolean);
  return { verdict, label, summary: [finding, level].filter(Boolean).join(" · "), warnings, holdover, hasWarning, priority };
}
