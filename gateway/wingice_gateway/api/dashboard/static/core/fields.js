// Fields for createForm. Common options: name, label, value, hint, className, isVisible(rawValues), and
// required, a boolean or a function of rawValues (each field's text by name).
// `readValues(rawValues)` returns `{ [name]: value }`, or `{}` for an empty optional field, and throws for invalid input.

import { generateId, h, setText } from "./dom.js";

/** Wraps `control` with a label, hint and error message. `parseValue(text)` receives non-empty input only. */
export function createField(options, { control, content = control, getRawValue = () => control.value.trim(), parseValue = (text) => text, getName }) {
  const { name, label, hint, required = false, isVisible, className = "" } = options;
  const isGroup = control.role === "radiogroup";
  const labelElement = isGroup ? h("span", { id: generateId(), class: "label" }, label) : h("label", { class: "label", for: (control.id = generateId()) }, label);
  const hintElement = h("p", { id: generateId(), class: "muted" }, hint);
  const errorElement = h("p", { id: generateId(), class: "field-error" });
  if (isGroup) control.setAttribute("aria-labelledby", labelElement.id);
  control.setAttribute("aria-describedby", `${errorElement.id} ${hintElement.id}`);

  function readValues(rawValues) {
    if (control.validity?.badInput) throw new Error("Complete this value, or clear it.");
    const rawValue = getRawValue();
    if (rawValue !== "") return { [getName?.() ?? name]: parseValue(rawValue) };
    if (typeof required === "function" ? required(rawValues) : required) throw new Error(control.matches("select, [role=radiogroup]") ? "Choose one." : "Required.");
    return {};
  }

  function setError(message) {
    setText(errorElement, message ?? "");
    control.ariaInvalid = message ? "true" : null;
  }

  const element = h("div", { class: `field ${className}` }, labelElement, content, errorElement, hintElement);
  const focus = () => (isGroup ? (control.querySelector(":checked") ?? control.querySelector("input")) : control).focus();
  return { element, control, name, names: [name], label, isVisible, getRawValue, readValues, setError, focus };
}

/** `attributes` are set on the input, for example `{ type: "password", maxlength: 100 }`. */
export function createTextField({ value, placeholder, multiline = false, attributes, ...options }) {
  const common = { name: options.name, placeholder, autocomplete: "off", ...attributes };
  const control = multiline ? h("textarea", { rows: 3, spellcheck: "false", ...common }, value) : h("input", { value, ...common });
  return createField(options, { control });
}

const createOptions = (choices, selectedValue) => choices.map(([value, text]) => h("option", { value, selected: value === selectedValue }, text));

/** `choices` are `[value, text]` pairs. `setChoices` replaces them and keeps the selection. */
export function createSelectField({ choices, value, ...options }) {
  const control = h("select", { name: options.name }, createOptions(choices, value));
  const setChoices = (newChoices) => control.replaceChildren(...createOptions(newChoices, control.value));
  return { ...createField(options, { control, getRawValue: () => control.value }), setChoices };
}

/** A segmented control. `choices` are `[value, text]` pairs. */
export function createRadioField({ choices, value, ...options }) {
  const groupName = generateId();
  const control = h("div", { class: "segmented", role: "radiogroup" }, choices.map(([choice, text]) =>
    h("label", null, h("input", { type: "radio", name: groupName, value: choice, checked: choice === value }), text)));
  return createField({ className: "wide", ...options }, { control, getRawValue: () => control.querySelector(":checked")?.value ?? "" });
}

/** The input shows local time; `value` and the result are ISO 8601 in UTC. An unedited value keeps its seconds. */
export function createDateTimeField({ value, ...options }) {
  const date = new Date(value ?? NaN);
  const localValue = Number.isNaN(date.getTime()) ? null : new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  const control = h("input", { type: "datetime-local", name: options.name, value: localValue, max: "9999-12-31T23:59" });
  return createField(options, { control, parseValue: (text) => (text === localValue ? date : new Date(text)).toISOString() });
}

/** Parses text, because `<input type=number>` drops a decimal comma in some browsers and reads 0,5 as 5. */
function parseNumber(text) {
  const normalized = text.replace("−", "-");
  if (/^-?[1-9]\d{0,2},\d{3}$/.test(normalized)) throw new Error(`Write ${normalized.replace(",", "")} or ${normalized.replace(",", ".")}.`);
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(normalized)) throw new Error(`“${text}” is not a number.`);
  return Number(normalized.replace(",", "."));
}

function checkRange(value, { symbol = "", range }) {
  if (!range) return value;
  const { minimum, maximum, allowsZero = false, conversions = [] } = range;
  const isInRange = (number) => number >= minimum && number <= maximum;
  if (isInRange(value) || (allowsZero && value === 0)) return value;
  const suggestion = conversions.map(({ unit, scale, offset }) => ({ unit, converted: value * scale + offset })).find(({ converted }) => isInRange(converted));
  const remedy = suggestion ? ` If this is in ${suggestion.unit}, enter ${Number(suggestion.converted.toPrecision(4))}.` : "";
  throw new Error(`Enter ${minimum} to ${`${maximum} ${symbol}`.trim()}.${remedy}`);
}

/**
 * `units` are `{ name, symbol, range?: { minimum, maximum } }`; the value is read under the selected unit's name.
 * `name` selects the initial unit. A placeholder is in that unit, so it is hidden while another is selected.
 */
export function createNumberField({ units, name = units[0].name, value, placeholder = "", ...options }) {
  const isUnsigned = units.every(({ range }) => range?.minimum >= 0); // the iOS decimal keypad has no minus key
  const control = h("input", { name, value, placeholder, autocomplete: "off", inputmode: isUnsigned && "decimal" });
  const onchange = () => (control.placeholder = getUnit().name === name ? placeholder : "");
  const unitElement = units.length > 1
    ? h("select", { "aria-label": `${options.label} unit`, onchange }, createOptions(units.map((unit) => [unit.name, unit.symbol]), name))
    : h("span", { class: "unit" }, units[0].symbol);
  const getUnit = () => units[unitElement.selectedIndex ?? 0];
  const field = createField({ name, ...options }, {
    control,
    content: h("div", { class: "input-group" }, control, unitElement),
    parseValue: (text) => checkRange(parseNumber(text), getUnit()),
    getName: () => getUnit().name,
  });
  return { ...field, names: units.map((unit) => unit.name) };
}
