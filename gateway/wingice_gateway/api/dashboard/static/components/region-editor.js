// Drawing a wing region on a camera's image by mouse, touch or keyboard.

import { openConfirmDialog } from "../core/dialog.js";
import { createButton, createHint, createSvg, h, setChildren } from "../core/dom.js";
import { createRequestStatus } from "../core/request.js";
import { createPolygon } from "./region-image.js";

const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HIT_RADIUS_PX = 22;
const MIN_VERTEX_COUNT = 3;
const INSTRUCTIONS = "Tap round the wing to add corners, and drag one to move it. Keyboard: arrows move the cross, Enter adds a corner, Backspace undoes. Ice outside the region is not reported.";

const clampPoint = (point) => point.map((value) => Math.round(Math.min(Math.max(value, 0), 1) * 1e4) / 1e4);

/** `saveRegion(points, signal)` stores the region; null restores the camera's own. */
export function createRegionEditor(liveImage, saveRegion, signal) {
  const { element: canvas, overlay, getSize } = liveImage;
  const drawing = createSvg("g", { class: "drawing" });
  const status = createRequestStatus(signal);
  let points = null; // null unless editing
  let draggedIndex = null;
  let keyboardCursor = null;
  let savedRegion = null;

  function render() {
    if (!points) {
      setChildren(drawing);
      return;
    }
    const [width, height] = getSize();
    const unitsPerPixel = 1 / overlay.getScreenCTM().a;
    const armLength = 14 * unitsPerPixel;
    setChildren(drawing,
      createPolygon(points, [width, height]),
      points.map(([x, y]) => createSvg("circle", { cx: x * width, cy: y * height, r: 7 * unitsPerPixel })),
      keyboardCursor && createSvg("path", {
        d: `M${keyboardCursor[0] * width - armLength},${keyboardCursor[1] * height}h${2 * armLength}m${-armLength},${-armLength}v${2 * armLength}`,
      }));
  }

  function setPoints(newPoints) {
    points = newPoints;
    status.cancel();
    render();
  }

  function setEditing(isEditing) {
    keyboardCursor = null;
    [idleControls.hidden, editControls.hidden] = [isEditing, !isEditing];
    canvas.classList.toggle("editing", isEditing);
    Object.assign(canvas, { role: isEditing ? "application" : null, ariaLabel: isEditing ? "Wing region" : null, tabIndex: isEditing ? 0 : -1 });
    (isEditing ? canvas : editButton).focus();
    setPoints(isEditing ? (savedRegion ?? []) : null);
  }

  function submitRegion() {
    if (points.length < MIN_VERTEX_COUNT) status.showError(`Add at least ${MIN_VERTEX_COUNT} corners.`);
    else if (!status.isPending()) status.run((runSignal) => saveRegion(points, runSignal), { pendingText: "Saving…", onSuccess: () => setEditing(false) });
  }

  function getPointerPoint(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(overlay.getScreenCTM().inverse());
    const [width, height] = getSize();
    return clampPoint([x / width, y / height]);
  }

  function handlePointerDown(event) {
    const point = getPointerPoint(event);
    const [widthPx, heightPx] = getSize().map((length) => length * overlay.getScreenCTM().a);
    const hitIndex = points.findIndex(([x, y]) => Math.hypot((x - point[0]) * widthPx, (y - point[1]) * heightPx) < HIT_RADIUS_PX);
    draggedIndex = hitIndex < 0 ? points.length : hitIndex;
    if (hitIndex < 0) setPoints([...points, point]);
    canvas.setPointerCapture(event.pointerId);
  }

  function handleKeyDown(event) {
    const direction = ARROW_DIRECTIONS[event.key];
    keyboardCursor ??= [0.5, 0.5];
    if (direction) {
      keyboardCursor = clampPoint(keyboardCursor.map((value, axis) => value + direction[axis] * (event.shiftKey ? 0.005 : 0.025)));
      render();
    } else if (event.key === "Enter" || event.key === " ") setPoints([...points, keyboardCursor]);
    else if (event.key === "Backspace") setPoints(points.slice(0, -1));
    else if (event.key === "Escape") setEditing(false);
    else return;
    event.preventDefault();
  }

  const addEditListener = (type, handle) => canvas.addEventListener(type, (event) => points && handle(event));
  addEditListener("pointerdown", handlePointerDown);
  addEditListener("pointermove", (event) => draggedIndex != null && setPoints(points.with(draggedIndex, getPointerPoint(event))));
  addEditListener("keydown", handleKeyDown);
  canvas.addEventListener("lostpointercapture", () => (draggedIndex = null));
  overlay.append(drawing);

  const confirmRemoval = () => openConfirmDialog("Remove the drawn region?", "The camera goes back to its own region, or to the whole picture.",
    "Remove region", (_, dialogSignal) => saveRegion(null, dialogSignal));
  const editButton = createButton("Draw wing region", () => setEditing(true));
  const removeButton = createButton("Remove drawn region", confirmRemoval, "text");
  const idleControls = h("div", { class: "buttons" }, editButton, removeButton);
  const editControls = h("div", { class: "stack", hidden: true },
    h("div", { class: "buttons" },
      createButton("Save region", submitRegion, "primary"),
      createButton("Undo", () => setPoints(points.slice(0, -1))),
      createButton("Start again", () => setPoints([])),
      createButton("Cancel", () => setEditing(false), "text")),
    status.element,
    createHint(INSTRUCTIONS));

  function update(camera) {
    savedRegion = camera.region;
    editButton.hidden = !camera.frame_at;
    removeButton.hidden = !camera.set_on_board.includes("region");
  }
  return { element: h("div", null, idleControls, editControls), update };
}
