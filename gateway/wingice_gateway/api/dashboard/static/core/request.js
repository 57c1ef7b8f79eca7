// All gateway requests go through this module. Paths are relative, so the dashboard works under a proxy prefix.

import { createButton, h, setChildren } from "./dom.js";

const DEFAULT_TIMEOUT_MS = 15_000;
const DOWNLOAD_TIMEOUT_MS = 600_000;

/** Dispatches `unauthenticated` when a request returns status 401. */
export const requestEvents = new EventTarget();

/** `problem` is the RFC 9457 response body, if any. `status` is undefined when no response arrived. */
export class RequestError extends Error {
  constructor(message, status, problem) {
    super(message);
    this.status = status;
    this.code = problem?.code;
    this.fieldErrors = problem?.errors ?? [];
  }
}

/** Appends `parameters` as a query string, omitting null and empty values. */
export function buildUrl(path, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null && value !== "")).toString();
  return query ? `${path}?${query}` : path;
}

export const buildResourcePath = (collection, name) => `v1/${collection}/${encodeURIComponent(name)}`;

/**
 * Returns the parsed JSON response, a Blob if `responseType` is "blob", or null for status 204.
 * Throws RequestError on failure, or the abort reason once `signal` is aborted.
 */
export async function sendRequest(path, options = {}) {
  const { method = "GET", query, json, body, headers, signal, responseType = "json", timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  let response, content;
  try {
    response = await fetch(buildUrl(path, query), {
      method,
      headers: json ? { "content-type": "application/json", ...headers } : headers,
      body: json ? JSON.stringify(json) : body,
      signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), signal].filter(Boolean)),
    });
    if (!response.ok) content = await response.json().catch(() => null); // a proxy's error page is not JSON
    else content = response.status === 204 ? null : await response[responseType]();
  } catch (error) {
    signal?.throwIfAborted();
    throw new RequestError(error.name === "TimeoutError" ? `The server did not answer within ${timeoutMs / 1000} s.` : "The server cannot be reached. Check the connection.");
  }
  signal?.throwIfAborted();
  if (response.ok) return content;
  if (response.status === 401) requestEvents.dispatchEvent(new Event("unauthenticated"));
  throw new RequestError(content?.detail ?? `The server answered with status ${response.status}.`, response.status, content);
}

/** Unlike a download link, this throws on failure, so the error can be shown on the page. */
export async function downloadFile(path, filename, options) {
  const url = URL.createObjectURL(await sendRequest(path, { ...options, responseType: "blob", timeoutMs: DOWNLOAD_TIMEOUT_MS }));
  h("a", { href: url, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_TIMEOUT_MS);
}

/**
 * Runs one asynchronous action at a time and shows its progress or error in `element`.
 * A new `run`, `cancel` or an abort of `parentSignal` aborts the previous action and discards its outcome.
 */
export function createRequestStatus(parentSignal) {
  const progress = h("p", { class: "progress", role: "status" });
  const errorMessage = h("p", { class: "error", role: "alert" });
  let controller = null;

  function cancel() {
    controller?.abort();
    controller = null;
    setChildren(progress);
    setChildren(errorMessage);
  }

  function showError(message, onRetry) {
    cancel();
    setChildren(errorMessage, h("span", null, message), onRetry && createButton("Try again", onRetry));
  }

  /** Calls `onSuccess(await action(signal))`. `onError(error)` may return a replacement message. Resolves to true on success. */
  async function run(action, { pendingText, onSuccess, onError, onRetry } = {}) {
    cancel();
    controller = new AbortController();
    const signal = AbortSignal.any([controller.signal, parentSignal].filter(Boolean));
    setChildren(progress, pendingText);
    try {
      const result = await action(signal);
      if (signal.aborted) return false;
      controller = null;
      setChildren(progress);
      onSuccess?.(result);
      return true;
    } catch (error) {
      if (!signal.aborted) showError(onError?.(error) ?? error.message, onRetry);
      return false;
    }
  }

  const element = h("div", { class: "request-status" }, progress, errorMessage);
  return { element, run, cancel, showError, isPending: () => controller !== null };
}
