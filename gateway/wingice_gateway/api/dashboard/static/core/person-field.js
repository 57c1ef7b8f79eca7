// The name with which a person signs an entry in the record. It is kept per tab until sign-out.

import { createTextField } from "./fields.js";

const STORAGE_KEY = "wingice.name";

export function createPersonField(name = "by") {
  const attributes = { maxlength: 100, autocomplete: "name" };
  const field = createTextField({ name, label: "Your name", required: true, className: "wide", value: sessionStorage.getItem(STORAGE_KEY), attributes });
  field.control.addEventListener("input", () => sessionStorage.setItem(STORAGE_KEY, field.getRawValue()));
  return field;
}

export const clearPersonName = () => sessionStorage.removeItem(STORAGE_KEY);
