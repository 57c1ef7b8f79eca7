// All cameras, most urgent first, and the open alerts.

import { createAlertList, isIceAlert, openAcknowledgeDialog } from "../components/alerts.js";
import { getCameraStatus } from "../components/camera-status.js";
import { createTile } from "../components/tile.js";
import { VERDICT_LABELS } from "../components/verdict.js";
import { createButton, createKeyedList, h, renderIfChanged, setText } from "../core/dom.js";
import { formatCount } from "../core/format.js";
import { createIcon } from "../core/icons.js";

function createAlertBar(session) {
  const summary = h("p");
  let alerts = [];
  const button = createButton("", () => openAcknowledgeDialog(alerts));
  const element = h("div", { class: "alert-bar", hidden: true }, createIcon("alert"), summary, session.role === "operator" && button);

  function update({ open, open_count: openCount }) {
    alerts = open;
    const iceCount = alerts.filter(isIceAlert).length;
    element.hidden = openCount === 0;
    element.className = `alert-bar ${iceCount ? "ice_detected" : "cannot_assess"}`;
    setText(summary, `${formatCount(openCount, "alert")}${iceCount ? `, ${iceCount} for ice` : ""}`);
    setText(button, alerts.length > 1 ? "Acknowledge all" : "Acknowledge");
  }
  return { element, update };
}

const createEmptyState = () => h("div", { class: "card empty", hidden: true },
  h("h2", null, "No cameras yet"),
  h("p", null, "A camera appears here with its first frame. Stream some with ", h("code", null, "wingice camera cameras.yaml"),
    ", or see simulated ones with ", h("code", null, "wingice demo"), "."),
  h("a", { class: "button primary", href: "#/photo" }, "Assess a photo"));

export function createBoardPage({ session }) {
  const totals = h("ul", { class: "totals", "aria-label": "Cameras by verdict" });
  const tiles = h("ul", { class: "tiles", "aria-label": "Cameras, worst first" });
  const updateTiles = createKeyedList(tiles, ({ camera }) => camera.name, createTile);
  const [alertBar, alertList, emptyState] = [createAlertBar(session), createAlertList(session), createEmptyState()];

  function update(board, isDisconnected) {
    const nowMs = Date.parse(board.now);
    const camerasWithAlerts = new Set(board.alerts.open.map((alert) => alert.camera));
    const entries = board.cameras
      .map((camera) => ({ camera, status: getCameraStatus(camera, nowMs, isDisconnected), hasOpenAlert: camerasWithAlerts.has(camera.name) }))
      .sort((a, b) => a.status.priority - b.status.priority); // stable: the server's order breaks ties
    const counts = (isDisconnected ? ["unknown"] : ["ice_detected", "cannot_assess", "no_ice_seen"])
      .map((verdict) => [verdict, entries.filter(({ status }) => status.verdict === verdict).length]);
    renderIfChanged(totals, counts, () => counts.map(([verdict, count]) =>
      h("li", { class: count ? verdict : "unknown" }, createIcon(verdict), h("b", null, count.toLocaleString()), ` ${VERDICT_LABELS[verdict].toLowerCase()}`)));
    [totals.hidden, emptyState.hidden] = [entries.length === 0, entries.length > 0];
    updateTiles(entries);
    alertBar.update(board.alerts);
    alertList.update(board.alerts.open, board.alerts.open_count, !isDisconnected && board.record.working);
  }

  const element = h("div", { class: "board" },
    h("h1", { class: "visually-hidden" }, "Board"), totals, alertBar.element, h("div", { class: "cameras" }, emptyState, tiles), alertList.element);
  return { title: "Board", element, update };
}
