// One camera on the board.

import { h, renderIfChanged } from "../core/dom.js";
import { createIcon } from "../core/icons.js";
import { buildPageUrl } from "../core/location.js";
import { createLiveImage } from "./live-image.js";
import { createVerdictBadge } from "./verdict.js";

/** `status` is from getCameraStatus. */
export const createStatusNotes = ({ warnings, holdover }) => [
  warnings.map((warning) => h("span", { class: "warning" }, warning)),
  holdover && h("span", { class: holdover.isWarning ? "holdover warning" : "holdover" }, createIcon("clock"), holdover.text),
];

export function createTile({ camera: { name } }) {
  const liveImage = createLiveImage(name);
  const statusView = h("div", { class: "tile-status" });
  const alertMarker = h("span", { class: "alert-marker", role: "img", "aria-label": "Not acknowledged", hidden: true }, createIcon("alert"));
  const link = h("a", { href: buildPageUrl("camera", { name }) },
    h("div", { class: "tile-text" }, h("div", { class: "tile-title" }, h("h2", null, name), alertMarker), statusView),
    liveImage.element);
  const element = h("li", null, link);

  function update({ camera, status, hasOpenAlert }) {
    liveImage.update(camera, status.verdict === "unknown");
    renderIfChanged(statusView, [status, hasOpenAlert], () => {
      element.className = `tile ${status.verdict}`;
      element.classList.toggle("has-warning", status.hasWarning);
      element.classList.toggle("compact", status.verdict === "no_ice_seen" && !(status.hasWarning || status.holdover || status.summary || hasOpenAlert));
      alertMarker.hidden = !hasOpenAlert;
      return [createVerdictBadge(status.verdict, status.label), status.summary && h("span", null, status.summary), createStatusNotes(status)];
    });
  }
  return { element, update };
}
