// Coverage over time. Time in which the camera could not assess is hatched and never drawn as zero.

import { createButton, createSvg, generateId, h, renderIfChanged, setChildren } from "../core/dom.js";
import { formatCount, formatDay, formatDayAndTime, formatMinute, formatPercent, formatRecentTime } from "../core/format.js";
import { openEventDialog } from "./events.js";

const HEIGHT = 190;
const MARGIN = { left: 40, right: 18, top: 16, bottom: 26 };
const AXIS_MAXIMA = [0.04, 0.1, 0.2, 0.4, 0.6, 1];
const TICK_INTERVALS_MIN = [1, 2, 5, 10, 15, 30, 60, 120, 360, 720, 1440, 2880, 10_080, 20_160, 43_200, 525_600];
const MIN_TICK_SPACING_PX = 64;
const MAX_ONSET_LINKS = 6;

/** Returns `[startMs, endMs]` for each maximal interval in which the camera had a verdict on the wing. */
function getAssessedIntervals(periods) {
  const intervals = [];
  for (const { verdict, since, until } of periods) {
    if (verdict === "cannot_assess") continue;
    const [startMs, endMs] = [Date.parse(since), Date.parse(until)];
    if (intervals.at(-1)?.[1] >= startMs) intervals.at(-1)[1] = endMs;
    else intervals.push([startMs, endMs]);
  }
  return intervals;
}

/** Returns the `[timeMs, coverage]` vertices of a step line. Each sample holds until the next, however slow the camera is. */
function getStepVertices({ step_s: stepSeconds, steps, peak }, [startMs, endMs]) {
  const isPeakUnsampled = peak && steps.every(({ coverage }) => coverage < peak.coverage); // an event is stored before its step
  const samples = (isPeakUnsampled ? [...steps, peak] : steps)
    .map(({ at, coverage }) => [Date.parse(at), coverage])
    .sort(([a], [b]) => a - b)
    .filter(([timeMs, coverage]) => coverage != null && timeMs + stepSeconds * 1000 > startMs && timeMs < endMs);
  return samples.flatMap(([timeMs, coverage], index) => [[Math.max(timeMs, startMs), coverage], [samples[index + 1]?.[0] ?? endMs, coverage]]);
}

function getTicks(sinceMs, untilMs, width) {
  const fitsWidth = (minutes) => (untilMs - sinceMs) / (minutes * 60_000) < width / MIN_TICK_SPACING_PX;
  const intervalMs = 60_000 * (TICK_INTERVALS_MIN.find(fitsWidth) ?? Infinity);
  const offsetMs = new Date(untilMs).getTimezoneOffset() * 60_000;
  const ticks = [];
  for (let timeMs = Math.ceil((sinceMs - offsetMs) / intervalMs) * intervalMs + offsetMs; timeMs <= untilMs; timeMs += intervalMs) {
    ticks.push([timeMs, (timeMs - offsetMs) % 86_400_000 === 0 ? formatDay(timeMs) : formatMinute(timeMs)]);
  }
  return ticks;
}

function formatSummary({ peak, periods }) {
  if (peak?.coverage) return `Highest ${formatPercent(peak.coverage)} at ${formatDayAndTime(peak.at)}.`;
  if (periods.some(({ verdict }) => verdict === "ice_detected")) return "Ice detected in this period.";
  return getAssessedIntervals(periods).length ? "No ice seen in this period." : "Nothing could be assessed in this period.";
}

function createPlot(history, sinceMs, untilMs, width, onSelectEvent) {
  const intervals = getAssessedIntervals(history.periods);
  const axisMaximum = AXIS_MAXIMA.find((value) => [...history.steps, history.peak].every((sample) => (sample?.coverage ?? 0) <= value));
  const plotWidth = width - MARGIN.left - MARGIN.right;
  const getX = (timeMs) => MARGIN.left + Math.min(Math.max((timeMs - sinceMs) / (untilMs - sinceMs), 0), 1) * plotWidth;
  const getY = (coverage) => HEIGHT - MARGIN.bottom - (coverage / axisMaximum) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const createBand = ([startMs, endMs], attributes) =>
    createSvg("rect", { x: getX(startMs), width: getX(endMs) - getX(startMs), y: MARGIN.top, height: getY(0) - MARGIN.top, ...attributes });
  const patternId = generateId();

  function createSeries(vertices) {
    if (!vertices.length) return null;
    const points = vertices.map(([timeMs, coverage]) => `${getX(timeMs)},${getY(coverage)}`).join(" ");
    const className = vertices.some(([, coverage]) => coverage > 0) ? "series" : "series zero";
    return createSvg("g", { class: className },
      createSvg("polygon", { points: `${getX(vertices[0][0])},${getY(0)} ${points} ${getX(vertices.at(-1)[0])},${getY(0)}` }),
      createSvg("polyline", { points }));
  }

  return createSvg("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `Coverage over time. ${formatSummary(history)}` },
    createSvg("pattern", { id: patternId, width: 7, height: 7, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" }, createSvg("path", { d: "M3 0v7" })),
    createBand([sinceMs, untilMs], { fill: `url(#${patternId})` }),
    intervals.map((interval) => createBand(interval, { class: "assessed" })),
    [0, axisMaximum / 2, axisMaximum].map((coverage) => [
      createSvg("path", { class: "gridline", d: `M${MARGIN.left},${getY(coverage)}h${plotWidth}` }),
      createSvg("text", { x: MARGIN.left - 6, y: getY(coverage) + 4, "text-anchor": "end" }, `${Math.round(coverage * 100)}%`),
    ]),
    getTicks(sinceMs, untilMs, plotWidth).map(([timeMs, label]) => createSvg("text", { x: getX(timeMs), y: HEIGHT - 6, "text-anchor": "middle" }, label)),
    intervals.map((interval) => createSeries(getStepVertices(history, interval))),
    history.onsets.map(({ at, event_id: eventId }) =>
      createSvg("path", { class: "onset", d: `M${getX(Date.parse(at))},${getY(0)}V${MARGIN.top}l-6,-11h12l-6,11`, onclick: () => onSelectEvent(eventId) })));
}

/** `show(history, sinceMs, untilMs)` takes the response of GET /v1/coverage/NAME. The chart follows its container's width. */
export function createCoverageChart(session) {
  const [plot, caption, onsetLinks] = [h("div"), h("figcaption", { class: "muted" }), h("div", { class: "buttons" })];
  const onSelectEvent = (eventId) => openEventDialog(eventId, session);
  let plotArguments = null;

  const renderPlot = () => setChildren(plot, plotArguments && plot.clientWidth > 0 && createPlot(...plotArguments, plot.clientWidth, onSelectEvent));
  new ResizeObserver(() => requestAnimationFrame(renderPlot)).observe(plot);

  function show(history, sinceMs, untilMs) {
    plotArguments = [history, sinceMs, untilMs];
    renderPlot();
    const onsetNote = history.onsets.length > 0 && `▼ marks the start of ice (${formatCount(history.onsets.length, "time")}).`;
    setChildren(caption, [formatSummary(history), onsetNote, "Hatched time was not assessed."].filter(Boolean).join(" "));
    const onsets = history.onsets.slice(-MAX_ONSET_LINKS);
    renderIfChanged(onsetLinks, onsets, () =>
      onsets.map(({ at, event_id: eventId }) => createButton(`Ice began ${formatRecentTime(at)}`, () => onSelectEvent(eventId))));
  }

  function clear() {
    plotArguments = null;
    renderPlot();
    setChildren(caption);
    renderIfChanged(onsetLinks, [], () => null);
  }
  return { element: h("div", { class: "chart" }, h("figure", null, plot, caption), onsetLinks), show, clear };
}
