// The list of fields, each of which opens to its most frequent values.

import { api } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { count, percent, plural } from '../lib/format.js';
import { parseExact, textOf } from '../lib/json.js';
import { button, card, filterBox, iconButton, problem } from '../lib/widgets.js';
import { leavesOf } from './hits.js';

/** @typedef {import('../lib/api.js').Json} Json */
/**
 * @typedef {object} Field `counted` is the field that has its whole values.
 * @property {string} name
 * @property {string} type
 * @property {string | null} counted
 */
/**
 * @typedef {object} Scope The search whose matches are counted.
 * @property {string} target
 * @property {Json} query
 * @property {number} total
 * @property {AbortSignal} signal
 */

const MOST_ROWS = 200;
const COUNTABLE =
  /^((constant_)?keyword|wildcard|boolean|ip|date(_nanos)?|(unsigned_)?long|integer|short|byte|double|(half_|scaled_)?float|version)$/;

/** @param {string} indices A part of a path. @param {AbortSignal} signal @returns {Promise<Field[]>} */
export async function readFields(indices, signal) {
  const { fields } = await api(`${indices}/_field_caps?fields=*`, { signal });
  const capsOf = (/** @type {string} */ name) => (Object.hasOwn(fields, name) ? Object.values(fields[name]) : []);
  const isCountable = (/** @type {string} */ name) =>
    capsOf(name).length === 1 && capsOf(name).every((it) => it.aggregatable && COUNTABLE.test(it.type));
  const isTwin = (/** @type {string} */ name) =>
    name.endsWith('.keyword') && capsOf(name.slice(0, -8)).some((it) => it.type === 'text');
  return Object.keys(fields)
    .filter((name) => !name.startsWith('_') && !isTwin(name))
    .sort()
    .map((name) => ({
      name,
      type: capsOf(name)
        .map((it) => it.type)
        .join(', '),
      counted: [name, `${name}.keyword`].find(isCountable) ?? null,
    }))
    .filter((field) => field.type !== 'object' && field.type !== 'nested');
}

/**
 * The few fields whose values repeat most among some hits: those say the most, and are cheap to count.
 * @param {Field[]} fields
 * @param {Json[]} hits
 */
function telling(fields, hits) {
  const leaves = Map.groupBy(
    hits.flatMap((hit) => leavesOf(hit._source)),
    ([name]) => name,
  );
  const variety = (/** @type {Field} */ field) =>
    new Set(leaves.get(field.name)?.map(([, value]) => textOf(value))).size;
  const repeats = (/** @type {Field} */ field) =>
    variety(field) > 1 && variety(field) * 2 <= (leaves.get(field.name)?.length ?? 0);
  return fields
    .filter((it) => it.counted && !it.type.startsWith('date') && repeats(it))
    .sort((a, b) => variety(a) - variety(b))
    .slice(0, 2);
}

/** @param {(filter: import('./search.js').Filter) => void} onFilter */
export function fieldsCard(onFilter) {
  const body = h('div');
  const filter = filterBox('Filter fields', '', render);
  filter.removeAttribute('data-slash');
  /** @type {Field[]} */
  let fields = [];
  /** @type {Scope | undefined} */
  let scope;
  /**
   * The fields that are open, and what is known of each.
   * @type {Map<string, {buckets?: Json[], total?: number, error?: unknown}>}
   */
  const open = new Map();

  /** @param {Field} field */
  async function load({ name, counted }) {
    if (!scope || !counted) return;
    const { target, query, total, signal } = scope;
    const request = {
      size: 0,
      track_total_hits: false,
      query,
      aggs: { top: { terms: { field: counted, size: 5, shard_size: 100 } } },
    };
    const outcome = await api(target, { body: request, signal, parse: parseExact }).then(
      (answer) => ({ buckets: answer.aggregations?.top.buckets ?? [], total }),
      (error) => ({ error }),
    );
    if (signal.aborted || !open.has(name)) return;
    open.set(name, outcome);
    render();
  }

  /** @param {Field} field */
  function toggle(field) {
    if (!open.delete(field.name)) {
      open.set(field.name, {});
      load(field);
    }
    render();
  }

  /** @param {Field} field */
  function values({ name, type, counted }) {
    const { buckets, total = 0, error } = open.get(name) ?? {};
    if (!counted) return h('small', null, `The values of a field of type ${type} are not counted. A keyword’s are.`);
    if (error) return problem(error, 'its values');
    if (!buckets?.length) return h('small', null, buckets ? 'No match has a value here.' : 'Counting…');
    return buckets.map((bucket) => {
      const [value, share] = [bucket.key_as_string ?? bucket.key, Math.min(1, bucket.doc_count / Math.max(total, 1))];
      const text = textOf(value) || '(empty)';
      return h(
        'div',
        { class: 'value', key: text },
        h('bdi', { title: text }, text),
        h('small', { title: plural(bucket.doc_count, 'document') }, percent(share)),
        iconButton('plus', `Only ${name}: ${text}`, () => onFilter({ field: counted, value, excludes: false })),
        iconButton('minus', `Without ${name}: ${text}`, () => onFilter({ field: counted, value, excludes: true })),
        h('span', { class: 'bar', 'aria-hidden': true }, h('span', { style: `width: ${(100 * share).toFixed(1)}%` })),
      );
    });
  }

  function render() {
    const wanted = fields.filter((field) => field.name.toLowerCase().includes(filter.value.trim().toLowerCase()));
    const rows = wanted.slice(0, MOST_ROWS).map((field) => {
      const [label, isOpen] = [
        [h('span', { class: 'grow', title: field.name }, field.name), h('small', null, field.type)],
        open.has(field.name),
      ];
      return h(
        'li',
        { key: field.name },
        button(label, () => toggle(field), { class: 'row', 'aria-expanded': isOpen }),
        isOpen && h('div', { class: 'values' }, values(field)),
      );
    });
    const rest = wanted.length > MOST_ROWS && h('footer', null, `${MOST_ROWS} of ${count(wanted.length)}`);
    patch(body, h('ul', { class: 'fields' }, rows), rest);
  }

  return {
    element: card('Fields', filter, body),
    /**
     * @param {Field[]} all
     * @param {Scope} searched
     * @param {Json[] | null} sample Hits, if these are other indices than before.
     */
    show(all, searched, sample) {
      [fields, scope] = [all, searched];
      if (sample) {
        open.clear();
        for (const field of telling(fields, sample)) open.set(field.name, {});
      }
      for (const field of fields) if (open.has(field.name)) load(field);
      render();
    },
    /** @param {unknown} error */
    refuse(error) {
      fields = [];
      patch(body, problem(error, 'the fields'));
    },
  };
}
