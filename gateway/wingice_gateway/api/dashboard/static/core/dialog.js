// Modal dialogs. Closing one aborts its `signal`.

import { createButton, createHint, generateId, h } from "./dom.js";
import { createForm } from "./form.js";

/** `render({ signal, close })` returns the content. */
export function openDialog(title, render) {
  const controller = new AbortController();
  const heading = h("h2", { id: generateId() }, title);
  const element = h("dialog", { "aria-labelledby": heading.id, onclose: () => close() });

  function close() {
    controller.abort();
    element.close();
    element.remove();
    // The control that opened the dialog may be gone, for example an acknowledged alert's button.
    if (document.activeElement === document.body) document.querySelector("main").focus({ preventScroll: true });
  }

  element.append(h("div", { class: "stack" }, heading, render({ signal: controller.signal, close })));
  document.body.append(element);
  element.showModal();
  return { element, close };
}

/** A dialog with one form (see createForm), which closes once `onSubmit` succeeds. */
export const openFormDialog = (title, { onSuccess, ...formOptions }) =>
  openDialog(title, ({ signal, close }) =>
    createForm({
      ...formOptions,
      signal,
      buttons: createButton("Cancel", close),
      onSuccess(result) {
        close();
        onSuccess?.(result);
      },
    }).element);

/** Every action that discards data goes through this. `message` states what is discarded. */
export const openConfirmDialog = (title, message, submitLabel, onSubmit, details) =>
  openFormDialog(title, { fields: [h("p", null, message), details && createHint(details)], submitLabel, onSubmit });

export const openMessageDialog = (title, ...content) =>
  openDialog(title, ({ close }) => [content, h("div", { class: "buttons" }, createButton("Close", close))]);

export function closeAllDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.dispatchEvent(new Event("close"));
}
