// An image with its wing region drawn over it.

import { createSvg, h, renderIfChanged } from "../core/dom.js";

/** `points` are fractions of the image's width and height. */
export const createPolygon = (points, [width, height]) =>
  createSvg("polygon", { points: points.map(([x, y]) => `${x * width},${y * height}`).join(" ") });

export function createRegionImage(attributes, initialRegion = null) {
  const image = h("img", { draggable: "false", ...attributes });
  const outline = createSvg("g", { class: "region" });
  const overlay = createSvg("svg", { viewBox: "0 0 16 9", "aria-hidden": "true" }, outline);
  let region = initialRegion;
  let size = [16, 9]; // cached, because naturalWidth is 0 while the next source loads

  function setRegion(newRegion) {
    region = newRegion;
    renderIfChanged(outline, [region, size], () => region && createPolygon(region, size));
  }

  image.addEventListener("load", () => {
    size = [image.naturalWidth, image.naturalHeight];
    overlay.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    setRegion(region);
  });
  return { element: h("div", { class: "picture" }, image, overlay), image, overlay, setRegion, getSize: () => size };
}
