// The table of indices.

import { patternPath } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { bytes, count, instant, plural, UNKNOWN } from '../lib/format.js';
import { debounce, poll } from '../lib/poll.js';
import { link, remember } from '../lib/route.js';
import {
  actionsHeading,
  badge,
  button,
  empty,
  filterBox,
  healthBadge,
  loading,
  noIndices,
  notice,
  numberCell,
  problem,
  table,
} from '../lib/widgets.js';
import { BATCH, Catalog } from './catalog.js';
import { tabs } from './tabs.js';

/** @typedef {import('./catalog.js').Index} Index */
/** @typedef {{title: string, isNumber?: boolean, of: (index: Index) => string | number | null}} Column */

const PAGE = 50;
const NAMES = new Intl.Collator('en', { numeric: true });
/** @type {Column[]} */
const COLUMNS = [
  { title: 'Name', of: (index) => index.name },
  { title: 'Health', of: (index) => ['red', 'yellow', 'green'].indexOf(index.health) },
  { title: 'Tier', of: (index) => index.tier },
  { title: 'Documents', isNumber: true, of: (index) => index.documents },
  { title: 'Size', isNumber: true, of: (index) => index.size },
  { title: 'Shards', isNumber: true, of: (index) => index.shards },
  { title: 'Replicas', isNumber: true, of: (index) => index.replicas },
  { title: 'Created', isNumber: true, of: (index) => index.created },
];

/** @type {import('../lib/route.js').Page} */
export function listPage({ root, params, signal }) {
  const [trouble, totals, body] = [h('div'), h('span', { class: 'muted grow' }), h('div', null, loading())];
  const filter = filterBox('Filter indices', params.get('filter') ?? '', debounce(signal, refilter));
  const hidden = h('input', { type: 'checkbox', checked: params.has('hidden'), onchange: refilter });
  const tools = h('header', null, filter, h('label', null, hidden, 'Hidden indices'), totals);
  root.append(tabs('indices'), h('section', { class: 'card' }, tools, trouble, body));

  const catalog = new Catalog();
  /** @type {Index[]} */
  let indices = [];
  let [sorted, descends, first, limit] = [COLUMNS[0], false, 0, BATCH];

  function refilter() {
    remember('indices', { filter: filter.value, hidden: hidden.checked ? 1 : null });
    first = 0;
    reload();
  }

  /** @param {Column} column */
  function heading(column) {
    const sort = () => {
      [sorted, descends, first] = [column, column === sorted ? !descends : Boolean(column.isNumber), 0];
      render();
    };
    const order = column !== sorted ? null : descends ? 'descending' : 'ascending';
    return h(
      'th',
      { scope: 'col', class: column.isNumber ? 'number' : null, 'aria-sort': order },
      button(column.title, sort, { class: 'sort' }),
    );
  }

  /** @param {string} label @param {number} to */
  function turn(label, to) {
    const isThere = to >= 0 && to < indices.length;
    const go = () => {
      if (isThere) first = to;
      render();
    };
    return button(label, go, { 'aria-disabled': !isThere });
  }

  function render() {
    const sum = (/** @type {'documents' | 'size'} */ name) =>
      indices.reduce((total, index) => total + (index[name] ?? 0), 0);
    const figures = catalog.refusal ? '' : ` · ${plural(sum('documents'), 'document')} · ${bytes(sum('size'))}`;
    patch(totals, plural(indices.length, 'index', 'indices'), figures);
    if (indices.length === 0) {
      return patch(
        body,
        filter.value.trim()
          ? empty('explore', 'No index matches', 'A word matches anywhere in a name, and * stands for anything.')
          : noIndices(),
      );
    }
    indices.sort((a, b) => (descends ? -1 : 1) * compare(sorted.of(a), sorted.of(b)) || NAMES.compare(a.name, b.name));
    if (first >= indices.length) first = 0;
    const [shown, largest] = [
      indices.slice(first, first + PAGE),
      indices.reduce((most, index) => Math.max(most, index.size ?? 0), 1),
    ];
    const place = `${count(first + 1)}–${count(first + shown.length)} of ${count(indices.length)}`;
    patch(
      body,
      table(
        'Indices',
        [...COLUMNS.map(heading), actionsHeading()],
        shown.map((index) => row(index, largest)),
      ),
      indices.length > PAGE && h('footer', null, place, turn('Previous', first - PAGE), turn('Next', first + PAGE)),
    );
  }

  const reload = poll(
    signal,
    async (round) => {
      const read = await catalog.read(patternPath(filter.value), { withHidden: hidden.checked, limit }, round);
      indices = read.indices;
      const more = () => {
        limit *= 4;
        reload();
      };
      patch(
        trouble,
        catalog.refusal !== undefined && problem(catalog.refusal, 'sizes and health'),
        !read.isWhole &&
          notice(
            'warning',
            `These are the newest ${count(indices.length)}. Filter to find the others, or `,
            button('load more', more, { class: 'link' }),
            '.',
          ),
      );
      render();
      // The data nodes are asked about each shard.
      return 4000 + indices.reduce((millis, index) => millis + 4 + (index.shards ?? 0) / 5, 0);
    },
    (error) => {
      patch(trouble, problem(error, 'the list of indices'));
      if (indices.length === 0) patch(body);
    },
  );
}

/** @param {string | number | null} a @param {string | number | null} b */
function compare(a, b) {
  return typeof a === 'string' && typeof b === 'string' ? NAMES.compare(a, b) : Number(a ?? -1) - Number(b ?? -1);
}

/** @param {Index} index @param {number} largest */
function row(index, largest) {
  const { name, size, tier } = index;
  const share = h(
    'span',
    { class: 'bar', 'aria-hidden': true },
    h('span', { style: `width: ${((100 * (size ?? 0)) / largest).toFixed(1)}%` }),
  );
  const explore = h(
    'a',
    { class: 'button quiet', href: link('explore', { index: name }), 'aria-label': `Explore ${name}` },
    'Explore',
  );
  return h(
    'tr',
    { key: name },
    h(
      'th',
      { scope: 'row' },
      h('a', { href: link('index', { name }) }, name),
      index.isClosed && [' ', badge('closed')],
    ),
    h('td', null, index.health ? healthBadge(index.health) : UNKNOWN),
    h(
      'td',
      null,
      tier ? badge(tier, tier === 'hot' ? '' : 'accent') : UNKNOWN,
      index.coldSize ? h('span', { class: 'muted' }, ` ${bytes(index.coldSize)} in the bucket`) : null,
    ),
    numberCell(count(index.documents)),
    numberCell(h('span', { class: 'gauge' }, bytes(size), size !== null && share)),
    numberCell(count(index.shards)),
    numberCell(count(index.replicas)),
    numberCell(index.created === null ? UNKNOWN : instant(index.created, 16)),
    numberCell(!index.isClosed && explore),
  );
}
