// Sign-in and sign-out.

import { openMessageDialog } from "../core/dialog.js";
import { createHint, h, setChildren } from "../core/dom.js";
import { createTextField } from "../core/fields.js";
import { createForm } from "../core/form.js";
import { clearPersonName } from "../core/person-field.js";
import { requestEvents, sendRequest } from "../core/request.js";

// Timers are throttled in background tabs, so other tabs are notified instead of waiting for their next poll.
const signOutChannel = new BroadcastChannel("wingice.sign-out");
const signOutEvents = new EventTarget();

/** Shows the sign-in form in `container` and resolves to the session. */
export function promptSignIn(container) {
  const { promise, resolve } = Promise.withResolvers();
  const keyField = createTextField({ name: "key", label: "API key", required: true, className: "wide", attributes: { type: "password", autocomplete: "current-password" } });
  const form = createForm({
    fields: [createHint("Use a viewer’s or an operator’s API key."), keyField],
    submitLabel: "Sign in",
    pendingText: "Signing in…",
    onSubmit: ({ key }, signal) => sendRequest("v1/session", { method: "POST", headers: { authorization: `Bearer ${encodeURIComponent(key)}` }, signal }),
    onSuccess: resolve,
  });
  setChildren(container, h("div", { class: "card sign-in" }, h("h1", null, "Sign in"), form.element));
  keyField.focus();
  return promise;
}

export async function signOut() {
  try {
    await sendRequest("v1/session", { method: "DELETE", timeoutMs: 5000 });
  } catch (error) {
    // The gateway clears the cookie even when it answers "unavailable" because its database is down.
    if (error.status !== 401 && error.code !== "unavailable") {
      openMessageDialog("Sign-out failed", h("p", { class: "error", role: "alert" }, `You are still signed in. ${error.message}`));
      return;
    }
  }
  signOutChannel.postMessage(null);
  signOutEvents.dispatchEvent(new Event("signout"));
}

/** Returns a signal that aborts on sign-out in any tab, or when any request returns status 401. */
export function createSessionSignal() {
  const controller = new AbortController();
  function endSession() {
    clearPersonName();
    controller.abort();
  }
  const options = { signal: controller.signal };
  signOutChannel.addEventListener("message", endSession, options);
  signOutEvents.addEventListener("signout", endSession, options);
  requestEvents.addEventListener("unauthenticated", endSession, options);
  return controller.signal;
}
