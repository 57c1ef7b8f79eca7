// All events, filtered by camera and period, and their exports.

import { createEventList, openEventDialog } from "../components/events.js";
import { createRecordFilter } from "../components/record-filter.js";
import { createHint, h, setText } from "../core/dom.js";
import { formatCount } from "../core/format.js";
import { buildPageUrl } from "../core/location.js";
import { downloadFile } from "../core/request.js";

export function createRecordPage({ parameters, session, signal }) {
  const eventList = createEventList({ session, signal, showCamera: true });
  const retentionNote = createHint();
  const createExportAction = (label, path, filename) => ({ label, run: (query, runSignal) => downloadFile(path, filename, { query, signal: runSignal }) });
  const filterForm = createRecordFilter({
    initialFilter: parameters,
    signal,
    pendingText: "",
    onSubmit: eventList.setFilter,
    onInvalidate: () => eventList.setFilter(null),
    actions: [
      createExportAction("Export CSV", "v1/events.csv", "wingice-record.csv"),
      { label: "Printable report", run: (filter) => location.assign(buildPageUrl("report", filter)) },
      createExportAction("Export for training", "v1/labels.zip", "wingice-labels.zip"),
    ],
  });
  filterForm.submit({ moveFocus: false });
  if (parameters.event) openEventDialog(parameters.event, session);

  function update(board) {
    const { retain_days: retainDays } = board.record;
    setText(retentionNote, retainDays ? `Kept for ${formatCount(retainDays, "day")}; unacknowledged alerts stay.` : "Everything is kept.");
    eventList.update(board);
  }

  const element = h("div", { class: "stack" },
    h("header", { class: "page-title" }, h("h1", null, "Record"), retentionNote),
    h("section", { class: "card" }, filterForm.element, eventList.element));
  return { title: "Record", element, update };
}
