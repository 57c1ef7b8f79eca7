// The form component: validation, per-field errors, progress, and protection from duplicate or stale submissions.

import { createButton, h } from "./dom.js";
import { createRequestStatus } from "./request.js";

const IDENTIFIER_PATTERN = /\b[a-z][a-z0-9_]*\b/g;

/** Returns `[field, message]` pairs for a RequestError, with API names replaced by the fields' labels. */
function mapServerErrors(error, fields) {
  const findField = (name) => fields.find((field) => field.names?.includes(name));
  const translate = (text) => text.replace(IDENTIFIER_PATTERN, (word) => (word.includes("_") && findField(word)?.label) || word);
  const errors = error.fieldErrors?.length ? error.fieldErrors : error.status === 422 ? [{ field: "", detail: error.message }] : [];
  return errors.map(({ field: path, detail }) => {
    const candidates = [...path.split(".").reverse(), ...(detail.match(IDENTIFIER_PATTERN) ?? [])];
    return [candidates.map(findField).find((field) => field && !field.element.hidden), translate(detail)];
  });
}

/**
 * Options:
 * - `fields`: fields from fields.js, or plain elements to show between them. Hidden fields are not read.
 * - `submitLabel`, `pendingText`: the submit button's text (no button if omitted) and the progress text.
 * - `onSubmit(values, signal)`: sends the request. `onSuccess(result)` is called unless the submission was superseded.
 * - `validate(values)`: returns `{ [name]: message }` for constraints that span fields.
 * - `onInvalidate()`: makes this a query form. An edit aborts the pending submission and calls `onInvalidate`,
 *   which must remove the displayed result. Other forms are locked while a submission is pending.
 * - `submitOnChange`: submits whenever a field changes.
 * - `actions`: `{ label, pendingText, run(values, signal), className }`; buttons that use the current, validated values.
 * - `buttons`: further elements for the button row.
 * - `signal`: aborts pending requests, normally the page's signal.
 */
export function createForm(options) {
  const { submitLabel, pendingText = "Saving…", onSubmit, onSuccess, validate, onInvalidate, submitOnChange, actions = [], buttons, signal } = options;
  const fields = options.fields.filter((field) => field?.readValues);
  const fieldset = h("fieldset", { class: "fields" }, options.fields.map((field) => field?.element ?? field));
  const [status, actionStatus] = [createRequestStatus(signal), createRequestStatus(signal)];
  const submitButton = submitLabel && h("button", { class: "primary" }, submitLabel);

  const getRawValues = () => Object.fromEntries(fields.map((field) => [field.name, field.getRawValue()]));

  function updateVisibility() {
    const rawValues = getRawValues();
    for (const field of fields) field.element.hidden = field.isVisible?.(rawValues) === false;
  }

  function readFields() {
    const [rawValues, values, errors] = [getRawValues(), {}, []];
    for (const field of fields.filter(({ element }) => !element.hidden)) {
      try {
        Object.assign(values, field.readValues(rawValues));
      } catch (error) {
        errors.push([field, error.message]);
      }
    }
    const formErrors = errors.length ? [] : Object.entries(validate?.(values) ?? {});
    return { values, errors: [...errors, ...formErrors.map(([name, message]) => [fields.find((field) => field.names.includes(name)), message])] };
  }

  /** Marks each field in `errors`, clears the others, and returns the summary message. */
  function showFieldErrors(errors, moveFocus) {
    const invalidFields = fields.filter((field) => errors.some(([invalidField]) => invalidField === field));
    const getMessages = (field) => errors.filter(([invalidField]) => invalidField === field).map(([, message]) => message);
    for (const field of fields) field.setError(getMessages(field).join(" "));
    if (moveFocus) invalidFields[0]?.focus();
    const summary = invalidFields.length ? [`Check: ${invalidFields.map((field) => field.label).join(", ")}.`] : [];
    return [...summary, ...getMessages(undefined)].join(" ");
  }

  function setLocked(isLocked) {
    fieldset.disabled = isLocked;
    if (submitButton) submitButton.ariaDisabled = isLocked ? "true" : null;
  }

  async function runWithValues(runner, action, { moveFocus, isExclusive, ...runOptions }) {
    if (fieldset.disabled) return false;
    const { values, errors } = readFields();
    const summary = showFieldErrors(errors, moveFocus);
    if (errors.length) {
      status.showError(summary);
      return false;
    }
    const focusedElement = document.activeElement;
    const unlock = () => {
      if (!fieldset.disabled) return;
      setLocked(false);
      if (fieldset.contains(focusedElement)) focusedElement.focus({ preventScroll: true });
    };
    let hasFieldErrors = false;
    const onError = (error) => {
      unlock();
      const serverErrors = mapServerErrors(error, fields);
      hasFieldErrors = serverErrors.some(([field]) => field);
      return showFieldErrors(serverErrors, moveFocus) || error.message;
    };
    setLocked(Boolean(isExclusive));
    const completion = runner.run((runSignal) => action(values, runSignal), { ...runOptions, onError });
    if (moveFocus) runner.element.scrollIntoView({ block: "nearest" });
    const succeeded = await completion;
    unlock();
    if (!succeeded && moveFocus && !hasFieldErrors && !runner.isPending()) runner.element.scrollIntoView({ block: "nearest" });
    return succeeded;
  }

  /** Resolves to true on success. Pass `moveFocus: false` when the user did not press a button of this form. */
  function submit({ moveFocus = true } = {}) {
    onInvalidate?.();
    const onRetry = submitButton ? undefined : () => submit();
    return runWithValues(status, onSubmit, { moveFocus, isExclusive: !onInvalidate, pendingText, onSuccess, onRetry });
  }

  function invalidate() {
    status.cancel();
    actionStatus.cancel();
    onInvalidate?.();
  }

  function handleInput(event) {
    updateVisibility();
    fields.find((field) => field.element.contains(event.target))?.setError(null);
    invalidate();
    if (submitOnChange) submit({ moveFocus: false });
  }

  function handleSubmit(event) {
    event.preventDefault();
    submit();
  }

  const actionButtons = actions.map(({ label, run, className, pendingText: actionText = "Preparing…" }) =>
    createButton(label, () => runWithValues(actionStatus, run, { moveFocus: true, pendingText: actionText }), className));
  const element = h("form", { class: "stack", novalidate: true, oninput: handleInput, onsubmit: handleSubmit },
    fieldset, status.element, actionStatus.element, h("div", { class: "buttons" }, submitButton, actionButtons, buttons));
  updateVisibility();
  return { element, submit, invalidate, isValid: () => readFields().errors.length === 0 };
}
