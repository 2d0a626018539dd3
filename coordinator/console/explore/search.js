// What is being looked for: as an address, and as a query.

import { path } from '../lib/api.js';
import { isContainer, parseExact } from '../lib/json.js';
import { link } from '../lib/route.js';

/** @typedef {import('../lib/api.js').Json} Json */
/** @typedef {{field: string, value: Json, excludes: boolean}} Filter */
/** @typedef {{from: number, to: number}} Span In milliseconds; `to` is not in it. */
/**
 * @typedef {object} Search
 * @property {string} index
 * @property {string} text
 * @property {string} time The field, or empty for the likeliest.
 * @property {string} range One of {@link RANGES}, or `FROM~TO`.
 * @property {Filter[]} filters
 */

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
export const RANGES = new Map([
  ['', { title: 'All time', millis: 0 }],
  ['15m', { title: 'Last 15 minutes', millis: 15 * MINUTE }],
  ['1h', { title: 'Last hour', millis: HOUR }],
  ['24h', { title: 'Last 24 hours', millis: DAY }],
  ['7d', { title: 'Last 7 days', millis: 7 * DAY }],
  ['30d', { title: 'Last 30 days', millis: 30 * DAY }],
  ['1y', { title: 'Last year', millis: 365 * DAY }],
]);

/** @param {URLSearchParams} params @returns {Search} */
export function searchOf(params) {
  const [index, text, time, range] = ['index', 'q', 'time', 'range'].map((name) => params.get(name) ?? '');
  return { index, text, time, range, filters: filtersOf(params.get('filters') ?? '[]') };
}

/** @param {string} text @returns {Filter[]} */
function filtersOf(text) {
  try {
    const filters = parseExact(text).map((/** @type {Json} */ [field, value, excludes]) => ({
      field,
      value,
      excludes: excludes === true,
    }));
    if (
      filters.every(
        (/** @type {Filter} */ it) => typeof it.field === 'string' && it.value !== undefined && !isContainer(it.value),
      )
    )
      return filters;
  } catch {
    // Said below.
  }
  throw new Error('The filters in this address are damaged.');
}

/** @param {Search} search */
export function linkTo({ index, text, time, range, filters }) {
  const packed = filters.length > 0 ? JSON.stringify(filters.map((it) => [it.field, it.value, it.excludes])) : '';
  return link('explore', { index, q: text, time, range, filters: packed });
}

/** @param {string} index Names and patterns, with commas between. */
export function indexPath(index) {
  // Such a path would be another API's.
  if (index.startsWith('_') && index !== '_all') throw new Error('The name of an index cannot start with _.');
  return path`/${index.replace(/\s*,\s*/g, ',')}`;
}

/** @param {string} range @returns {Span | null} */
export function spanOf(range) {
  const [preset, now] = [RANGES.get(range), Date.now()];
  if (preset) return preset.millis > 0 ? { from: now - preset.millis, to: now } : null;
  const [from, to] = /^(-?\d{1,15})~(-?\d{1,15})$/.exec(range)?.slice(1).map(Number) ?? [0, 0];
  if (from >= to) throw new Error('The time range in this address is damaged.');
  return { from, to };
}

/** @param {Search} search @param {string | undefined} timeField @param {Span | null} span @returns {Json} */
export function queryOf({ text, filters }, timeField, span) {
  /** @param {boolean} excludes @returns {Json[]} */
  const terms = (excludes) =>
    filters.filter((it) => it.excludes === excludes).map((it) => ({ term: { [it.field]: it.value } }));
  const within =
    timeField && span ? [{ range: { [timeField]: { gte: span.from, lt: span.to, format: 'epoch_millis' } } }] : [];
  const must = text.trim() ? { query_string: { query: text, default_operator: 'and' } } : { match_all: {} };
  const [filter, excluded] = [[...terms(false), ...within], terms(true)];
  if (filter.length + excluded.length === 0) return must;
  return { bool: { must, filter, must_not: excluded.length > 0 ? excluded : undefined } };
}
