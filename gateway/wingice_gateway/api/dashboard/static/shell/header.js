// The connection indicator, banners and document title.

import { setText } from "../core/dom.js";
import { formatCount, formatTime, formatTimeWithZone } from "../core/format.js";

const [connection, clock, simulatedTag, connectionBanner, recordBanner, signOutButton] =
  ["connection", "clock", "simulated", "connection-banner", "record-banner", "sign-out"].map((id) => document.getElementById(id));

function formatRecordProblems(record) {
  return [
    record.unsaved_events > 0 && `${formatCount(record.unsaved_events, "event")} cannot be stored and will be lost if the server stops.`,
    !record.working && `The record is unavailable. Cameras are still assessed, but alerts are held back (${formatCount(record.waiting_events, "event")} waiting).`,
    record.failing_webhooks > 0 && `${formatCount(record.failing_webhooks, "alert")} could not be delivered yet. The server keeps trying.`,
    record.disabled_webhooks > 0 && `${formatCount(record.disabled_webhooks, "alert receiver")} asked to get no more alerts.`,
    record.orphaned_deliveries > 0 && `${formatCount(record.orphaned_deliveries, "alert")} cannot be delivered: the address was removed.`,
  ].filter(Boolean).join(" ");
}

/** `disconnectedAtMs` is the time of the last response while the connection is lost, and null otherwise. */
export function updateHeader({ session = null, board = null, pageTitle, disconnectedAtMs = null, isSignedOut = false }) {
  const isDisconnected = disconnectedAtMs !== null;
  const openCount = board?.alerts.open_count ?? 0;
  const title = [isDisconnected && "No connection", pageTitle, "wingice"].filter(Boolean).join(" · ");
  document.title = openCount && !isDisconnected ? `(${openCount}) ${title}` : title;
  connection.className = isDisconnected ? "disconnected" : board ? "live" : "";
  setText(connection, isDisconnected ? "No connection" : isSignedOut ? "Signed out" : board ? "Live" : "Connecting");
  setText(clock, isSignedOut ? "" : formatTimeWithZone(Date.now()));
  setText(connectionBanner, isDisconnected ? `Connection lost at ${formatTime(disconnectedAtMs)}. Nothing on this page is current. Trying again…` : "");
  setText(recordBanner, board && !isDisconnected ? formatRecordProblems(board.record) : "");
  recordBanner.classList.toggle("urgent", board?.record.unsaved_events > 0);
  simulatedTag.hidden = !board?.cameras.some((camera) => camera.simulated);
  signOutButton.hidden = !session?.uses_keys;
}
