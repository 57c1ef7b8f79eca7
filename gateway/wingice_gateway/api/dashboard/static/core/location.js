// Page URLs have the form `#/PAGE?name=value` or `#/PAGE/ID?name=value`.

import { buildUrl } from "./request.js";

export const buildPageUrl = (path, parameters) => buildUrl(`#/${path}`, parameters);

export function parseLocation() {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash);
  const [pageName, id] = path.split("/");
  const parameters = Object.fromEntries(new URLSearchParams(query));
  return id ? { path, routeName: `${pageName}/:id`, parameters: { ...parameters, id } } : { path, routeName: pageName, parameters };
}

/** Stores `parameters` in the URL without creating the page again. */
export const replaceParameters = (parameters) => history.replaceState(null, "", buildPageUrl(parseLocation().path, parameters));
