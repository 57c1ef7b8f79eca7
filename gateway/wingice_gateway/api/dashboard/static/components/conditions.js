// Form fields and display text for flight and ground conditions.

import { createNumberField, createRadioField, createSelectField, createTextField } from "../core/fields.js";
import { formatIdentifier } from "../core/format.js";
import { CLOUDS, RANGES } from "../domain-constants.js";

// Each quantity has one field. `units` maps its API names to unit symbols.
const QUANTITIES = {
  water: { label: "Liquid water", units: { lwc_g_m3: "g/m³" } },
  droplets: { label: "Droplet size (MVD)", units: { mvd_um: "µm" } },
  airspeed: { label: "True airspeed", units: { airspeed_kt: "kt", airspeed_m_s: "m/s" } },
  temperature: { label: "Air temperature", units: { static_temperature_c: "°C", static_temperature_f: "°F", total_temperature_c: "°C total" } },
  chord: { label: "Chord", units: { chord_m: "m" } },
  exposure: { label: "Exposure", units: { exposure_min: "min", exposure_s: "s" } },
  pressure: { label: "Altitude or pressure", units: { pressure_altitude_ft: "ft", pressure_pa: "Pa" } },
  angle: { label: "Angle of attack", units: { aoa_deg: "°" } },
  skin: { label: "Wing skin temperature", units: { skin_temperature_c: "°C" } },
};
const TEXT_LABELS = { cloud: "Cloud", airfoil: "Airfoil", airfoil_coordinates: "Airfoil points", metar: "METAR" };
const MODE_LABELS = { none: "None", parked: "Parked", flight: "In flight", holding: "Holding" };

const findQuantity = (name) => Object.values(QUANTITIES).find(({ units }) => name in units);

export const getConditionLabel = (name) => findQuantity(name)?.label ?? TEXT_LABELS[name] ?? formatIdentifier(name);

export const getConditionsMode = (conditions) => (conditions?.parked ? "parked" : conditions?.holding ? "holding" : "flight");

/** Returns `[label, text]` pairs. */
export function listConditions({ parked, holding, metar_is_stale: isStale, ...values }) {
  const entries = Object.entries(values).filter(([, value]) => value != null).map(([name, value]) => {
    const symbol = findQuantity(name)?.units[name] ?? "";
    const text = name === "airfoil_coordinates" ? value.length : String(value).replaceAll("_", " ");
    return [getConditionLabel(name), `${text}${symbol === "°" ? "" : " "}${symbol}`.trim()];
  });
  if (parked || holding) entries.unshift(["Aircraft", MODE_LABELS[getConditionsMode({ parked, holding })]]);
  if (isStale) entries.push(["Weather report", "out of date"]);
  return entries;
}

export const formatConditions = (conditions) => listConditions(conditions).map(([label, text]) => `${label}: ${text}`).join("; ");

const isAirborne = ({ mode }) => mode === "flight" || mode === "holding";
const isParked = ({ mode }) => mode === "parked";

/**
 * Returns the fields for createForm; pass the submitted values through `toConditions`.
 * `saved` fills the fields. `inherited` holds the camera's own values, which apply to fields left empty.
 * With `isForCamera` there is no exposure or METAR field: the exposure clock and the site's weather supply those.
 */
export function createConditionsFields({ mode, saved = {}, inherited = {}, isForCamera = false }) {
  function createQuantityField({ label, units }, { isRequired, placeholder, isVisible = isAirborne, hint }) {
    const names = Object.keys(units);
    const inheritedName = names.find((name) => inherited[name] != null);
    const name = names.find((each) => saved[each] != null) ?? inheritedName ?? names[0];
    return createNumberField({
      label,
      name,
      units: names.map((each) => ({ name: each, symbol: units[each], range: RANGES[each] })),
      value: saved[name],
      placeholder: inheritedName ? (inheritedName === name ? inherited[name] : "") : placeholder,
      hint: inheritedName ? `If empty: ${inherited[inheritedName]} ${units[inheritedName]}, from the camera.` : hint,
      required: (rawValues) => !inheritedName && Boolean(isRequired?.(rawValues)),
      isVisible,
    });
  }

  const hasNoSetup = (rawValues) => !rawValues.setup;
  const isMeasured = (rawValues) => isAirborne(rawValues) && !rawValues.cloud;
  const modeChoices = Object.entries(MODE_LABELS).filter(([value]) => !isForCamera || value !== "none");
  const cloudChoices = [["", "Measured"], ...CLOUDS.map((cloud) => [cloud, `Worst ${cloud.replaceAll("_", " ")}`])];
  const hasSavedWater = saved.lwc_g_m3 != null || saved.mvd_um != null;
  const isExposureRequired = (rawValues) => rawValues.mode === "flight" || (isParked(rawValues) && rawValues.metar);
  return [
    createRadioField({ name: "mode", label: "Aircraft", choices: modeChoices, value: mode }),
    !isForCamera && createTextField({
      name: "metar", label: "METAR", multiline: true, className: "wide", isVisible: isParked, required: true,
      hint: "The airport’s weather report. For several, put one on each line.", attributes: { autocapitalize: "characters" },
    }),
    createSelectField({ name: "cloud", label: "Cloud", choices: cloudChoices, value: saved.cloud ?? (hasSavedWater ? "" : inherited.cloud), isVisible: isAirborne, className: isForCamera ? "wide" : "" }),
    !isForCamera && createSelectField({ name: "setup", label: "Fill blanks from", choices: [["", "Nothing"], ["paper", "Reference tunnel"]], isVisible: isAirborne }),
    createQuantityField(QUANTITIES.water, { isRequired: () => true, isVisible: isMeasured }),
    createQuantityField(QUANTITIES.droplets, { isRequired: () => true, isVisible: isMeasured }),
    createQuantityField(QUANTITIES.airspeed, { isRequired: hasNoSetup }),
    createQuantityField(QUANTITIES.temperature, { isRequired: hasNoSetup }),
    createQuantityField(QUANTITIES.chord, { isRequired: hasNoSetup }),
    !isForCamera && createQuantityField(QUANTITIES.exposure, { isRequired: isExposureRequired, isVisible: (rawValues) => rawValues.mode !== "none" }),
    createQuantityField(QUANTITIES.pressure, { placeholder: "sea level" }),
    createQuantityField(QUANTITIES.angle, { placeholder: "4" }),
    createTextField({ name: "airfoil", label: "Airfoil", value: saved.airfoil, placeholder: inherited.airfoil ?? "NACA 0012", isVisible: isAirborne }),
    createQuantityField(QUANTITIES.skin, { isVisible: isParked, hint: "Optional, for cold fuel." }),
  ];
}

/** Converts form values to the API's conditions object, or null for mode "none". */
export function toConditions({ mode, ...values }) {
  if (mode === "none") return null;
  return mode === "flight" ? values : { ...values, [mode]: true };
}
