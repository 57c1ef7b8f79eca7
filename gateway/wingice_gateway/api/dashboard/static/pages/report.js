// A printable report of one camera and period.

import { createCoverageChart } from "../components/chart.js";
import { createEventDetails, createEventHeading, createEventImage } from "../components/events.js";
import { createRecordFilter } from "../components/record-filter.js";
import { VERDICT_LABELS } from "../components/verdict.js";
import { createDescriptionList, createNotice, h, setChildren } from "../core/dom.js";
import { formatCount, formatDuration, formatPercent, formatTimestamp } from "../core/format.js";
import { printElement } from "../core/print.js";
import { buildResourcePath, sendRequest } from "../core/request.js";

const DEFAULT_PERIOD_MS = 12 * 3_600_000;
const MAX_EVENT_COUNT = 999;
const MIN_UNRECORDED_S = 60; // less may be only the difference between the browser's clock and the server's

async function fetchReport(filter, signal) {
  const { camera, ...period } = filter;
  const [summary, history, events] = await Promise.all([
    sendRequest(buildResourcePath("report", camera), { query: period, signal }),
    sendRequest(buildResourcePath("coverage", camera), { query: period, signal }),
    sendRequest("v1/events", { query: { ...filter, limit: MAX_EVENT_COUNT + 1 }, signal }),
  ]);
  return { filter, summary, history, events: events.slice(0, MAX_EVENT_COUNT).reverse(), isTruncated: events.length > MAX_EVENT_COUNT };
}

function createSummary({ since, until }, { peak, counts, seconds, verdict_at_start: initialState, open_alert_count: openAlertCount }) {
  const formatOccurrences = (verdict) => (counts[verdict] ? `${formatCount(counts[verdict], "time")}, ${formatDuration(seconds[verdict])} in all` : "0 times");
  const elapsedSeconds = (Math.min(Date.parse(until), Date.now()) - Date.parse(since)) / 1000;
  const unrecordedSeconds = Object.values(seconds).reduce((remainder, verdictSeconds) => remainder - verdictSeconds, elapsedSeconds);
  return createDescriptionList([
    ["Period", `${formatTimestamp(since)} to ${formatTimestamp(until)}`],
    ["Verdict at the start", initialState ? `${VERDICT_LABELS[initialState.verdict]}, since ${formatTimestamp(initialState.since)}` : "None recorded"],
    ["Ice detected", formatOccurrences("ice_detected")],
    ["Highest coverage", peak?.coverage > 0 && `${formatPercent(peak.coverage)} at ${formatTimestamp(peak.at)}`],
    ["Could not assess", formatOccurrences("cannot_assess")],
    ["No ice seen", `${formatDuration(seconds.no_ice_seen)} in all`],
    ["Nothing recorded", unrecordedSeconds >= MIN_UNRECORDED_S && `${formatDuration(unrecordedSeconds)} in all`],
    ["Not acknowledged", `${formatCount(openAlertCount, "alert")}${openAlertCount ? ", counting any from before this period" : ""}`],
    ["Report made", formatTimestamp(Date.now())],
  ], "details columns");
}

const createEventEntry = (event) => h("li", null,
  h("div", null, h("h3", null, createEventHeading(event), h("span", { class: "muted" }, `Event ${event.id}`)), createEventDetails(event)),
  event.has_frame && event.kind !== "acknowledged" && createEventImage(event, "lazy"));

export function createReportPage({ parameters, session, signal }) {
  const until = parameters.until ?? new Date(Math.ceil(Date.now() / 60_000) * 60_000).toISOString(); // the form's resolution is a minute
  const since = parameters.since ?? new Date((Date.parse(until) || Date.now()) - DEFAULT_PERIOD_MS).toISOString();
  let title = "Report"; // browsers name a printed PDF after it
  const article = h("article", { class: "card report" });

  function showReport({ filter, summary, history, events, isTruncated }) {
    title = `Report ${filter.camera}`;
    const chart = createCoverageChart(session);
    chart.show(history, Date.parse(filter.since), Date.parse(filter.until));
    setChildren(article,
      h("h1", null, `Ice report: ${filter.camera}`),
      events.some((event) => event.simulated) && createNotice("Simulated camera: these pictures are generated."),
      createSummary(filter, summary),
      h("h2", null, "Coverage over time"),
      chart.element,
      h("h2", null, formatCount(events.length, "event")),
      isTruncated && createNotice(`Only the last ${MAX_EVENT_COUNT} events are listed. The figures above cover the whole period, as does Export CSV on the Record page.`),
      h("ol", null, events.map(createEventEntry)));
  }

  /** Loads the report again, so that the printout always matches the form. */
  async function printReport(filter, printSignal) {
    showReport(await fetchReport(filter, printSignal));
    await printElement(article, printSignal);
  }

  const filterForm = createRecordFilter({
    initialFilter: { camera: parameters.camera, since, until },
    isRequired: true,
    signal,
    pendingText: "Loading…",
    onSubmit: fetchReport,
    onSuccess: showReport,
    onInvalidate: () => setChildren(article),
    actions: [{ label: "Print", className: "primary", run: printReport }],
  });
  if (parameters.camera) filterForm.submit({ moveFocus: false });
  return {
    get title() {
      return title;
    },
    element: h("div", { class: "stack narrow" }, filterForm.element, article),
  };
}
