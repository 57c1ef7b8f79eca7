// Starts an inspection, and finds earlier ones by tail number.

import { createVerdictBadge } from "../components/verdict.js";
import { createButton, createCard, createHint, h, setChildren } from "../core/dom.js";
import { createTextField } from "../core/fields.js";
import { createForm } from "../core/form.js";
import { formatDayAndTime, formatIdentifier } from "../core/format.js";
import { createRequestStatus, sendRequest } from "../core/request.js";

const PAGE_SIZE = 25;
const CODE_ATTRIBUTES = { autocapitalize: "characters", spellcheck: "false" };

const createRow = ({ id, tail_number: tailNumber, flight, started_at: startedAt, finding, sign_off: signOff }) =>
  h("li", null, h("a", { class: "inspection-link", href: `#/inspections/${id}` },
    h("b", null, [tailNumber, flight].filter(Boolean).join(" · ")),
    createVerdictBadge(finding),
    h("span", { class: "muted" }, formatDayAndTime(startedAt)),
    h("span", { class: signOff ? "muted" : "warning" }, signOff ? `${formatIdentifier(signOff.decision)}: ${signOff.by}` : "Not signed")));

function createStartForm(parameters, signal) {
  const siteField = createTextField({ name: "site", label: "Weather station", value: parameters.site, placeholder: "The stand’s", attributes: CODE_ATTRIBUTES });
  // A convenience only: if this request fails, the field stays empty.
  sendRequest("v1/weather", { signal }).then(({ sites }) => sites.length === 1 && (siteField.control.value ||= sites[0].site), () => {});
  return createForm({
    fields: [
      createTextField({ name: "tail_number", label: "Tail number", required: true, value: parameters.tail_number, attributes: CODE_ATTRIBUTES }),
      createTextField({ name: "flight", label: "Flight", attributes: CODE_ATTRIBUTES }),
      createTextField({ name: "stand", label: "Stand", value: parameters.stand }),
      siteField,
    ],
    submitLabel: "Start inspection",
    signal,
    onSubmit: (json, requestSignal) => sendRequest("v1/inspections", { method: "POST", json, signal: requestSignal }),
    onSuccess: ({ id }) => (location.hash = `#/inspections/${id}`),
  });
}

export function createInspectionsPage({ parameters, session, signal }) {
  const [list, footer, olderStatus] = [h("ul", { class: "rows" }), h("div", { class: "buttons" }), createRequestStatus(signal)];

  async function fetchPage(query, requestSignal) {
    return { query, inspections: await sendRequest("v1/inspections", { query: { ...query, limit: PAGE_SIZE }, signal: requestSignal }) };
  }

  function appendPage({ query, inspections }) {
    list.append(...inspections.map(createRow));
    const loadOlder = () =>
      olderStatus.run((runSignal) => fetchPage({ ...query, before: inspections.at(-1).id }, runSignal), { pendingText: "Loading…", onSuccess: appendPage });
    setChildren(footer, !list.children.length && createHint("No inspection found."), inspections.length === PAGE_SIZE && createButton("Show older", loadOlder));
  }

  const searchForm = createForm({
    fields: [createTextField({ name: "tail_number", label: "Find by tail number", className: "wide", attributes: { ...CODE_ATTRIBUTES, type: "search" } })],
    pendingText: "Loading…",
    submitOnChange: true,
    signal,
    onSubmit: fetchPage,
    onSuccess: appendPage,
    onInvalidate() {
      olderStatus.cancel();
      setChildren(list);
      setChildren(footer);
    },
  });
  searchForm.submit({ moveFocus: false });
  const element = h("div", { class: "stack narrow" }, h("h1", { class: "visually-hidden" }, "Inspections"),
    session.role === "operator" && createCard("New inspection", null, createStartForm(parameters, signal).element),
    createCard("Inspections", null, searchForm.element, list, olderStatus.element, footer));
  return { title: "Inspections", element };
}
