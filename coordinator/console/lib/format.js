// Numbers and times for people.

const WHOLE = new Intl.NumberFormat('en-US');
const COMPACT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumFractionDigits: 1 });
export const UNKNOWN = '–';

/** @param {number | null | undefined} number */
export function count(number) {
  return number === null || number === undefined ? UNKNOWN : WHOLE.format(number);
}

/** @param {number} number */
export function compact(number) {
  return COMPACT.format(number);
}

/** @param {number} number @param {string} one */
export function plural(number, one, many = `${one}s`) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

/** In powers of 1,024, as `_cat` has them. @param {number | null | undefined} size */
export function bytes(size) {
  if (size === null || size === undefined) return UNKNOWN;
  const power = Math.min(5, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  const scaled = size / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 100 ? 1 : 0)} ${['B', 'KB', 'MB', 'GB', 'TB', 'PB'][power]}`;
}

/** Rounded down, so that only what is done says 100%. @param {number} share From 0 to 1. */
export function percent(share) {
  return share > 0 && share < 0.01 ? '<1%' : `${Math.floor(share * 100 + 1e-9)}%`;
}

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.max(0, Math.round(millis / 1000));
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (days > 0) return `${days} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

/** `2024-03-31 23:00:00.000` in the browser's zone, cut to a length. @param {number} millis */
export function instant(millis, length = 19) {
  const shifted = new Date(millis - new Date(millis).getTimezoneOffset() * 60_000);
  return Number.isNaN(shifted.getTime()) ? String(millis) : shifted.toISOString().replace('T', ' ').slice(0, length);
}

/** A cell of a `_cat` table, which is text or null. @param {string | null | undefined} cell */
export function numberOf(cell) {
  return cell === null || cell === undefined ? null : Number(cell);
}
