// Stroke icons on a 24 x 24 grid.

import { createSvg } from "./dom.js";

const PATHS = {
  ice_detected: "M12 2v20M3.3 7l17.4 10M3.3 17L20.7 7M9 3.8l3 2.4 3-2.4M9 20.2l3-2.4 3 2.4M3.4 10.5l3.6-1.4-.6-3.8M20.6 13.5l-3.6 1.4.6 3.8M3.4 13.5l3.6 1.4-.6 3.8M20.6 10.5L17 9.1l.6-3.8",
  cannot_assess: "M12 3L2 20.5h20zM12 10v5M12 17.7v.1",
  no_ice_seen: "M2 12s3.6-6.5 10-6.5S22 12 22 12s-3.6 6.5-10 6.5S2 12 2 12zM12 9.3a2.7 2.7 0 100 5.4 2.7 2.7 0 000-5.4z",
  unknown: "M12 2.5a9.5 9.5 0 100 19 9.5 9.5 0 000-19zM5.3 5.3l13.4 13.4",
  alert: "M6 17V10a6 6 0 0112 0v7l2 2H4zM10 22h4",
  clock: "M12 2.5a9.5 9.5 0 100 19 9.5 9.5 0 000-19zM12 7v5l3.5 2",
  board: "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z",
  camera: "M3 7h4l2-3h6l2 3h4v13H3zM12 9.5a3.5 3.5 0 100 7 3.5 3.5 0 000-7z",
  inspection: "M8 4H5v17h14V4h-3M8 2.5h8V6H8zM8.5 11h7M8.5 16h7",
  weather: "M7 16a4.5 4.5 0 01-.5-9A6 6 0 0118 8a4 4 0 01-.5 8zM8 19.5v1.5M12 19.5v1.5M16 19.5v1.5",
  record: "M8 6h13M8 12h13M8 18h13M3.5 6h.1M3.5 12h.1M3.5 18h.1",
};

export const createIcon = (name) => createSvg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, createSvg("path", { d: PATHS[name] }));
