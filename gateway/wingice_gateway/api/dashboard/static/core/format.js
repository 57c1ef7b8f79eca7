// Formatting of numbers, durations and timestamps. Timestamps use the browser's time zone.

export const capitalize = (text) => (text ? text[0].toUpperCase() + text.slice(1) : "");

/** `freezing_rain` becomes `Freezing rain`. */
export const formatIdentifier = (identifier) => capitalize(identifier?.replaceAll("_", " "));

export const formatCount = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function formatPercent(fraction) {
  if (fraction == null) return null;
  if (fraction > 0 && fraction < 0.001) return "<0.1%";
  return `${(fraction * 100).toFixed(fraction > 0 && fraction < 0.0995 ? 1 : 0)}%`;
}

export const formatNumber = (value) => value.toFixed(value < 1 ? 2 : value < 100 ? 1 : 0);

export const formatQuantity = (value, unit) => (value == null ? null : `${formatNumber(value)} ${unit}`);

export function formatDuration(seconds) {
  if (seconds < 90) return `${Math.floor(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Number((seconds / 3600).toFixed(1))} h` : `${Number((seconds / 86_400).toFixed(1))} days`;
}

/** `hh:mm:ss`. */
export const formatClock = (seconds) =>
  [seconds / 3600, (seconds / 60) % 60, seconds % 60].map((part) => String(Math.floor(part)).padStart(2, "0")).join(":");

function createDateFormatter(options) {
  let formatter; // created on first use: constructing one takes milliseconds
  return (timestamp) => (formatter ??= new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options })).format(new Date(timestamp));
}

const MINUTE_OPTIONS = { hour: "2-digit", minute: "2-digit" };
const SECOND_OPTIONS = { ...MINUTE_OPTIONS, second: "2-digit" };
const DAY_OPTIONS = { day: "numeric", month: "short" };

export const formatMinute = createDateFormatter(MINUTE_OPTIONS);
export const formatDay = createDateFormatter(DAY_OPTIONS);
export const formatTime = createDateFormatter(SECOND_OPTIONS);
export const formatTimeWithZone = createDateFormatter({ ...SECOND_OPTIONS, timeZoneName: "short" });
export const formatTimestamp = createDateFormatter({ year: "numeric", ...DAY_OPTIONS, ...SECOND_OPTIONS, timeZoneName: "short" });
export const formatDayAndTime = (timestamp) => `${formatDay(timestamp)}, ${formatTime(timestamp)}`;

/** Omits the date for a timestamp of today. */
export const formatRecentTime = (timestamp) =>
  (new Date(timestamp).toDateString() === new Date().toDateString() ? formatTime : formatDayAndTime)(timestamp);
