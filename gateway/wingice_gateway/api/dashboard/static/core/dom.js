// DOM construction. Strings become text nodes only, so user input is never parsed as markup.

function initializeElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

/** Hyperscript: `h("a", { href, onclick }, "text")`. Null and false attributes and children are omitted. */
export const h = (tag, attributes, ...children) => initializeElement(document.createElement(tag), attributes, children);

export const createSvg = (tag, attributes, ...children) =>
  initializeElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""));
  return element;
}

/** Writes only on change, so that a live region is not announced again. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

let idCount = 0;

export const generateId = () => `element-${++idCount}`;

const renderKeys = new WeakMap();

/** Replaces the children with `render()` only if `dependencies` changed, which preserves focus and selection. */
export function renderIfChanged(element, dependencies, render) {
  const key = JSON.stringify(dependencies);
  if (renderKeys.get(element) === key) return;
  renderKeys.set(element, key);
  setChildren(element, render());
}

/**
 * Returns `update(items, ...context)`, which keeps exactly one child of `container` per key, in item order.
 * `createRow(item)` returns `{ element, update?(item, ...context) }`.
 */
export function createKeyedList(container, getKey, createRow) {
  const rows = new Map();
  return (items, ...context) => {
    const focusedElement = document.activeElement;
    const itemsByKey = new Map(items.map((item) => [getKey(item), item]));
    for (const [key, row] of rows) {
      if (itemsByKey.has(key)) continue;
      row.element.remove();
      rows.delete(key);
    }
    let nextElement = container.firstElementChild;
    for (const [key, item] of itemsByKey) {
      if (!rows.has(key)) rows.set(key, createRow(item));
      const row = rows.get(key);
      row.update?.(item, ...context);
      if (row.element === nextElement) nextElement = nextElement.nextElementSibling;
      else container.insertBefore(row.element, nextElement);
    }
    if (focusedElement !== document.activeElement && container.contains(focusedElement)) focusedElement.focus({ preventScroll: true });
  };
}

export const createButton = (label, onclick, className) => h("button", { type: "button", class: className, onclick }, label);

export const createCard = (title, toolbar, ...content) =>
  h("section", { class: "card" }, h("header", null, h("h2", null, title), toolbar), content);

export const createNotice = (...content) => h("p", { class: "notice" }, content);

export const createHint = (...content) => h("p", { class: "muted" }, content);

/** `entries` are `[term, value]` pairs. A pair whose value is null, false or empty is omitted. */
export const createDescriptionList = (entries, className = "details") =>
  h("dl", { class: className }, entries
    .filter(([, value]) => value != null && value !== false && value !== "")
    .map(([term, value]) => h("div", null, h("dt", null, term), h("dd", null, value))));
