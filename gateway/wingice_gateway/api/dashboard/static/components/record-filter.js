// The camera and period form of the record and the report. Each change applies at once, and every action reads the form.

import { createDateTimeField, createSelectField } from "../core/fields.js";
import { createForm } from "../core/form.js";
import { replaceParameters } from "../core/location.js";
import { createRequestStatus, sendRequest } from "../core/request.js";

const compareNames = new Intl.Collator(undefined, { numeric: true }).compare;

const validatePeriod = ({ since, until }) => (since && until && since >= until ? { until: "Choose a time after From." } : {});

/** `initialFilter` is `{ camera, since, until }`. With `isRequired` all three must be given. Other options go to createForm. */
export function createRecordFilter({ initialFilter, isRequired, onSubmit, signal, ...formOptions }) {
  const { camera, since, until } = initialFilter;
  const buildChoices = (names) => [
    ["", isRequired ? "Choose a camera" : "All cameras"],
    ...[...new Set([...names, camera])].filter(Boolean).sort(compareNames).map((name) => [name, name]),
  ];
  const cameraField = createSelectField({ name: "camera", label: "Camera", choices: buildChoices([]), value: camera, required: isRequired });
  const namesStatus = createRequestStatus(signal);
  const form = createForm({
    ...formOptions,
    fields: [
      cameraField,
      createDateTimeField({ name: "since", label: "From", value: since, required: isRequired }),
      createDateTimeField({ name: "until", label: "To", value: until, required: isRequired }),
      namesStatus.element,
    ],
    signal,
    submitOnChange: true,
    validate: validatePeriod,
    onSubmit(filter, runSignal) {
      replaceParameters(filter);
      return onSubmit(filter, runSignal);
    },
  });
  form.element.classList.add("record-filter");

  const loadCameraNames = () => namesStatus.run((runSignal) => sendRequest("v1/record/cameras", { signal: runSignal }), {
    onSuccess: (names) => cameraField.setChoices(buildChoices(names)),
    onError: (error) => `The list of cameras did not load. ${error.message}`,
    onRetry: loadCameraNames,
  });
  loadCameraNames();
  return form;
}
