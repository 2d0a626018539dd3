// Counting the matches over time.

import { api } from '../lib/api.js';

/** @typedef {import('../lib/api.js').Json} Json */
/** @typedef {import('./search.js').Span} Span */
/** @typedef {Span & {count: number}} Bucket */

const MOST_BUCKETS = 120;
const DAY = 86_400_000;
/** @type {(unit: string, millis: number, steps: number[]) => {name: string, millis: number, rule: Json}[]} */
const fixed = (unit, millis, steps) =>
  steps.map((step) => ({
    name: `${step} ${unit}`,
    millis: step * millis,
    rule: { fixed_interval: `${step * millis}ms` },
  }));
const INTERVALS = [
  ...fixed('ms', 1, [1, 5, 20, 100, 250]),
  ...fixed('s', 1000, [1, 2, 5, 10, 30]),
  ...fixed('min', 60_000, [1, 2, 5, 10, 15, 30]),
  ...fixed('h', 3_600_000, [1, 2, 3, 6, 12]),
  ...Object.entries({ day: 1, week: 7, month: 31, quarter: 92, year: 366 }).map(([name, days]) => ({
    name,
    millis: days * DAY,
    rule: { calendar_interval: name },
  })),
  ...fixed('years', 365 * DAY, [5, 20, 100, 10_000, 10_000_000]),
];

/**
 * @param {string} target The path of a search.
 * @param {Json} query
 * @param {string} field
 * @param {Span | null} given Without one, it is from the first match to the last.
 * @param {AbortSignal} signal
 * @returns {Promise<{buckets: Bucket[], interval: string} | null>}
 */
export async function readBuckets(target, query, field, given, signal) {
  const aggregate = async (/** @type {Json} */ aggs) =>
    (await api(target, { body: { size: 0, track_total_hits: false, query, aggs }, signal })).aggregations;
  let span = given;
  if (!span) {
    const ends = await aggregate({ first: { min: { field } }, last: { max: { field } } });
    if (typeof ends?.first.value !== 'number') return null;
    span = { from: Math.floor(ends.first.value), to: Math.floor(ends.last.value) + 1 };
  }
  const { from, to } = span;
  const interval = INTERVALS.find((it) => (to - from) / it.millis <= MOST_BUCKETS) ?? INTERVALS[INTERVALS.length - 1];
  // A document with several times may have one far outside the span, which the hard bounds leave out.
  const [bounds, limits] = [
    { min: from, max: to - 1 },
    { min: from - interval.millis, max: to + interval.millis },
  ];
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const histogram = {
    field,
    ...interval.rule,
    time_zone: zone,
    format: 'epoch_millis',
    min_doc_count: 0,
    extended_bounds: bounds,
    hard_bounds: limits,
  };
  /** @type {Json[]} */
  const found = (await aggregate({ times: { date_histogram: histogram } }))?.times.buckets ?? [];
  const buckets = found.map((it, at) => ({
    from: it.key,
    to: found[at + 1]?.key ?? it.key + interval.millis,
    count: it.doc_count,
  }));
  return buckets.length > 0 ? { buckets, interval: interval.name } : null;
}
