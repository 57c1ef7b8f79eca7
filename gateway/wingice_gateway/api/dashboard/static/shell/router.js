// Shows the page that the URL names, and maintains the navigation bar.

import { closeAllDialogs } from "../core/dialog.js";
import { h, setChildren } from "../core/dom.js";
import { createIcon } from "../core/icons.js";
import { buildPageUrl, parseLocation } from "../core/location.js";
import { DEFAULT_ROUTE, ROUTES } from "../routes.js";

/** When `signal` aborts, the page, its dialogs and the navigation are removed. `onNavigate()` follows each page change. */
export function startRouter({ container, navigation, session, signal, onNavigate }) {
  const alertCount = h("span", { class: "count" });
  const links = new Map([...ROUTES].filter(([, route]) => route.label).map(([name, { label, icon }]) =>
    [name, h("a", { href: buildPageUrl(name) }, createIcon(icon), label, name === DEFAULT_ROUTE && alertCount)]));
  let pageController = null;
  let page = null;

  function removePage() {
    pageController?.abort();
    closeAllDialogs();
    setChildren(container);
  }

  function showPage() {
    removePage();
    const { routeName, parameters } = parseLocation();
    const name = ROUTES.has(routeName) ? routeName : DEFAULT_ROUTE;
    const { create, parent = name } = ROUTES.get(name);
    pageController = new AbortController();
    page = create({ parameters, session, signal: pageController.signal });
    setChildren(container, page.element);
    for (const [linkName, link] of links) link.ariaCurrent = linkName === parent ? "page" : null;
  }

  addEventListener("hashchange", () => {
    showPage();
    container.focus({ preventScroll: true });
    scrollTo(0, 0);
    onNavigate();
  }, { signal });
  signal.addEventListener("abort", () => {
    removePage();
    setChildren(navigation);
  });
  setChildren(navigation, [...links.values()]);
  showPage();
  return { getPage: () => page, alertCount };
}
