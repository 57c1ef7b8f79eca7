// De-icing: open holdover clocks, entry of a treatment, and each site's weather.

import { createClockView, createTreatmentDetails, createWeatherView } from "../components/treatment.js";
import { openFormDialog } from "../core/dialog.js";
import { createButton, createCard, createHint, createKeyedList, createNotice, generateId, h, renderIfChanged, setChildren, setText } from "../core/dom.js";
import { createNumberField, createRadioField, createSelectField, createTextField } from "../core/fields.js";
import { buildPageUrl } from "../core/location.js";
import { createPersonField } from "../core/person-field.js";
import { sendRequest } from "../core/request.js";

const REFRESH_INTERVAL_MS = 2000;
const CODE_ATTRIBUTES = { autocapitalize: "characters", spellcheck: "false" };

function createFluidFields(fluids) {
  const choices = Object.entries(fluids).flatMap(([fluid, concentrations]) =>
    concentrations.map((concentration) => [JSON.stringify({ fluid, concentration_pct: concentration }), `${fluid}, ${concentration}%`]));
  // No fluid is preselected: a wrong default would give too long a time.
  if (choices.length) return [createSelectField({ name: "mixture", label: "Fluid", required: true, choices: [["", "Choose"], ...choices] })];
  return [
    createNotice("No holdover tables are loaded, so the treatment is recorded without a clock."),
    createTextField({ name: "fluid", label: "Fluid", required: true }),
    createNumberField({ label: "Concentration", required: true, units: [{ name: "concentration_pct", symbol: "%", range: { minimum: 1, maximum: 100 } }] }),
  ];
}

function openTreatmentDialog({ fluids, sites, stands, stand, getServerTimeMs, onSuccess }) {
  const standList = h("datalist", { id: generateId() }, stands.map((name) => h("option", { value: name })));
  openFormDialog("Enter a treatment", {
    fields: [
      createTextField({ name: "stand", label: "Stand", required: true, value: stand, attributes: { list: standList.id, maxlength: 100 } }),
      createTextField({ name: "tail_number", label: "Tail number", attributes: CODE_ATTRIBUTES }),
      ...createFluidFields(fluids),
      createNumberField({ label: "Final application began", required: true, units: [{ name: "minutes_ago", symbol: "min ago", range: { minimum: 0, maximum: 720 } }] }),
      createTextField({ name: "site", label: "Weather station", value: sites.length === 1 ? sites[0].site : null, placeholder: "The stand’s", attributes: CODE_ATTRIBUTES }),
      createRadioField({ name: "light", label: "Light", value: "night", className: "", choices: [["night", "Night"], ["day", "Day"]] }),
      createPersonField(),
      standList,
    ],
    submitLabel: "Start clock",
    onSubmit({ mixture = "{}", minutes_ago: minutesAgo, light, ...values }, signal) {
      const startedAt = new Date(getServerTimeMs() - minutesAgo * 60_000).toISOString();
      return sendRequest("v1/treatments", { method: "POST", json: { ...values, ...JSON.parse(mixture), daylight: light === "day", started_at: startedAt }, signal });
    },
    onSuccess,
  });
}

const openWeatherDialog = (onSuccess) =>
  openFormDialog("Add a weather report", {
    fields: [createTextField({ name: "metar", label: "METAR", required: true, multiline: true, className: "wide", attributes: CODE_ATTRIBUTES })],
    submitLabel: "Add report",
    onSubmit: (json, signal) => sendRequest("v1/weather", { method: "POST", json, signal }),
    onSuccess,
  });

const openClosingDialog = ({ id, stand }, onSuccess) =>
  openFormDialog(`Close the clock of ${stand}`, {
    fields: [h("p", null, "It leaves the board and raises no alert. Close it once the aircraft has taken off, not when it leaves the stand."), createPersonField()],
    submitLabel: "Close clock",
    onSubmit: (json, signal) => sendRequest(`v1/treatments/${id}/close`, { method: "POST", json, signal }),
    onSuccess,
  });

function createTreatmentRow(initial, isOperator, refresh) {
  const { stand, tail_number: tailNumber } = initial;
  const [clock, details] = [h("div"), h("div", { class: "stack" })];
  const element = h("li", { class: "stack" },
    h("h3", null, [stand, tailNumber].filter(Boolean).join(" · ")), clock, details,
    isOperator && h("div", { class: "buttons" },
      h("a", { class: "button", href: buildPageUrl("inspections", { tail_number: tailNumber, stand, site: initial.site }) }, "Inspect"),
      createButton("Close clock", () => openClosingDialog(initial, refresh))));

  /** Counts down between responses, so that the clock also ends while the server cannot be reached. */
  function update(treatment, elapsedSeconds) {
    const remainingSeconds = Math.max(Math.floor(treatment.remaining_s - elapsedSeconds), 0);
    const state = treatment.state === "running" && treatment.remaining_s <= elapsedSeconds ? "expired" : treatment.state;
    renderIfChanged(clock, [state, remainingSeconds], () => createClockView({ state, remaining_s: remainingSeconds }));
    renderIfChanged(details, [treatment.reason, treatment.expires_at], () => createTreatmentDetails(treatment));
  }
  return { element, update };
}

export function createGroundPage({ parameters, session, signal }) {
  const isOperator = session.role === "operator";
  const [treatmentList, emptyHint, weatherView] = [h("ul", { class: "rows" }), createHint("Loading…"), h("div", { class: "stack" })];
  const errorMessage = h("p", { class: "error", role: "alert" });
  const updateRows = createKeyedList(treatmentList, ({ id }) => id, (treatment) => createTreatmentRow(treatment, isOperator, refresh));
  const treatmentButton = createButton("Enter treatment", enterTreatment, "primary");
  let [data, stands, requestCount, serverOffsetMs] = [null, [], 0, 0];

  function render() {
    if (!data) return;
    updateRows(data.treatments, (performance.now() - data.requestedAtMs) / 1000);
    setText(emptyHint, data.treatments.length ? "" : "No clock is open.");
    renderIfChanged(weatherView, data.weather, () => [
      data.weather.polling_error && createNotice(data.weather.polling_error),
      data.weather.sites.length ? data.weather.sites.map((weather) => createWeatherView(weather)) : createHint("No weather report has arrived."),
    ]);
  }

  async function refresh() {
    const [requestNumber, requestedAtMs] = [++requestCount, performance.now()];
    try {
      const [treatments, weather, fluids] = await Promise.all([
        sendRequest("v1/treatments", { query: { open: true, limit: 1000 }, signal }),
        sendRequest("v1/weather", { signal }),
        data?.fluids ?? sendRequest("v1/holdover/fluids", { signal }),
      ]);
      if (requestNumber !== requestCount) return;
      const getEndMs = (treatment) => Date.parse(treatment.expires_at) || 0;
      data = { treatments: treatments.toSorted((a, b) => getEndMs(a) - getEndMs(b)), weather, fluids, requestedAtMs };
      serverOffsetMs = Date.parse(weather.server_time) - Date.now();
      treatmentButton.hidden = false;
      setChildren(errorMessage);
      render();
    } catch (error) {
      if (!signal.aborted) setText(errorMessage, `${error.message} Clocks and weather may be out of date.`);
    }
  }

  async function pollServer() {
    await refresh();
    if (!signal.aborted) setTimeout(pollServer, REFRESH_INTERVAL_MS);
  }

  function enterTreatment() {
    const getServerTimeMs = () => Date.now() + serverOffsetMs;
    openTreatmentDialog({ fluids: data.fluids, sites: data.weather.sites, stands, stand: parameters.stand, getServerTimeMs, onSuccess: refresh });
  }

  function update(board) {
    stands = board?.cameras.map(({ name }) => name) ?? [];
    render();
  }

  treatmentButton.hidden = true;
  pollServer();
  const element = h("div", { class: "stack narrow" }, h("h1", { class: "visually-hidden" }, "De-icing"), errorMessage,
    createCard("Holdover clocks", isOperator && treatmentButton, emptyHint, treatmentList),
    createCard("Weather", isOperator && createButton("Add report", () => openWeatherDialog(refresh)), weatherView));
  return { title: "De-icing", element, update };
}
