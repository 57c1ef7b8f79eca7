// The page table. `create({ parameters, session, signal })` returns `{ title, element, update?(board, isDisconnected) }`.
// `signal` aborts when the page is left. `#/PAGE/ID` passes ID as `parameters.id` to the route `PAGE/:id`.

import { createAssessPage } from "./pages/assess.js";
import { createBoardPage } from "./pages/board.js";
import { createCameraPage } from "./pages/camera.js";
import { createGroundPage } from "./pages/ground.js";
import { createInspectionPage } from "./pages/inspection.js";
import { createInspectionsPage } from "./pages/inspections.js";
import { createRecordPage } from "./pages/record.js";
import { createReportPage } from "./pages/report.js";

export const DEFAULT_ROUTE = "board";

// A route has either its own navigation entry (`label`, `icon`) or the `parent` whose entry is highlighted.
export const ROUTES = new Map(Object.entries({
  board: { create: createBoardPage, label: "Board", icon: "board" },
  camera: { create: createCameraPage, parent: "board" },
  photo: { create: createAssessPage, label: "Assess", icon: "camera" },
  inspections: { create: createInspectionsPage, label: "Inspect", icon: "inspection" },
  "inspections/:id": { create: createInspectionPage, parent: "inspections" },
  ground: { create: createGroundPage, label: "De-icing", icon: "weather" },
  record: { create: createRecordPage, label: "Record", icon: "record" },
  report: { create: createReportPage, parent: "record" },
}));
