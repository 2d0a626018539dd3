// The copy that is chosen on the map: its siblings, and the master's word on why it is where it is, or nowhere.

import { api, optional, path } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { bytes, duration, instant, plural } from '../lib/format.js';
import { debounce, poll } from '../lib/poll.js';
import { link } from '../lib/route.js';
import { badge, button, problem } from '../lib/widgets.js';

/** @typedef {import('./shards.js').Copy} Copy */
/** @typedef {import('../lib/api.js').Json} Json */
/** @typedef {import('../lib/dom.js').Child} Child */

const CAUSES = new Map([
  ['INDEX_CREATED', 'the index was created'],
  ['REPLICA_ADDED', 'a replica was added'],
  ['NODE_LEFT', 'its node left'],
  ['ALLOCATION_FAILED', 'it failed'],
  ['REROUTE_CANCELLED', 'a reroute cancelled it'],
  ['FORCED_EMPTY_PRIMARY', 'it was forced to start empty'],
]);
const TONES = { started: '', leaving: 'yellow', recovering: 'yellow', unassigned: 'red' };

/** @param {string} cause */
export function causeOf(cause) {
  return CAUSES.get(cause) ?? cause.toLowerCase().replaceAll('_', ' ');
}

/** @param {string} text */
function sentence(text) {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/** @param {(copy: Copy) => void} onSelect @param {AbortSignal} signal */
export function inspector(onSelect, signal) {
  const element = h('div', { class: 'inspector padded' });
  const readSizes = optional();
  /** @type {Copy | null} */
  let chosen = null;
  /** @type {{explanation?: Json, sizes?: Json[], error?: unknown}} */
  let known = {};

  function render() {
    if (!chosen)
      return patch(
        element,
        h(
          'p',
          { class: 'muted' },
          'Choose a copy on the map to see its size and its siblings, and why it is where it is.',
        ),
      );
    const { index, shard, siblings } = chosen;
    const size = known.sizes?.find((row) => row.p === 'p' && Number(row.s) === shard && row.d !== null);
    patch(
      element,
      h('h3', null, h('a', { href: link('index', { name: index }) }, index), ` shard ${shard}`),
      size &&
        h('p', { class: 'muted', key: 'size' }, `${plural(Number(size.d), 'document')}, ${bytes(Number(size.sto))}`),
      known.explanation && h('div', { class: 'why', key: 'why' }, explain(known.explanation)),
      known.error !== undefined && [
        chosen.cause && h('p', null, `Missing since ${causeOf(chosen.cause)}.`),
        problem(known.error, 'the reasons'),
      ],
      h(
        'ul',
        { class: 'rows' },
        siblings.slice(0, 50).map((copy) => h('li', null, sibling(copy))),
      ),
    );
  }

  /** @param {Copy} copy */
  function sibling(copy) {
    const label = [
      h('span', { class: 'grow' }, copy.isPrimary ? 'Primary' : 'Replica', copy.node && ` on ${copy.nodeName}`),
      badge(copy.state, TONES[copy.state]),
    ];
    return button(label, () => onSelect(copy), { class: 'row', 'aria-current': copy === chosen });
  }

  const ask = poll(
    signal,
    async (round) => {
      if (!chosen) return Infinity;
      const { index, shard, isPrimary, node, state } = chosen.source ?? chosen;
      const body = { index, shard, primary: isPrimary, current_node: node || undefined };
      // If another copy is chosen meanwhile, the answers go to an object that is no longer shown.
      const about = known;
      about.explanation = await api('/_cluster/allocation/explain?cluster_manager_timeout=3s', { body, signal: round });
      about.error = undefined;
      render();
      about.sizes = await readSizes(path`/_cat/shards/${index}?format=json&bytes=b&h=s,p,d,sto`, round);
      render();
      return state === 'started' ? 30_000 : 5000;
    },
    (error) => {
      known = { error };
      render();
    },
  );
  // A key that is held down passes over many copies.
  const askSoon = debounce(signal, ask);
  render();
  return {
    element,
    /** @param {Copy | null} copy */
    show(copy) {
      const identity = (/** @type {Copy | null} */ it) =>
        it && [it.index, it.shard, it.isPrimary, it.node, it.state].join('/');
      if (identity(copy) !== identity(chosen)) {
        known = {};
        askSoon();
      }
      chosen = copy;
      render();
    },
  };
}

/** @param {Json} answer Of `_cluster/allocation/explain`. @returns {Child} */
function explain(answer) {
  const missing = answer.unassigned_info;
  const verdict =
    answer.allocate_explanation ?? answer.move_explanation ?? answer.rebalance_explanation ?? answer.explanation;
  // A thousand nodes have few different objections.
  /** @type {{node: string, why: string}[]} */
  const objections = (missing ? (answer.node_allocation_decisions ?? []) : []).flatMap((/** @type {Json} */ node) =>
    (node.deciders ?? []).map((/** @type {Json} */ rule) => ({ node: node.node_name, why: rule.explanation })),
  );
  for (const rule of answer.can_remain_decisions ?? [])
    objections.push({ node: answer.current_node.name, why: rule.explanation });
  const grouped = [...Map.groupBy(objections, (it) => it.why)].slice(0, 8).map(([why, all]) => {
    const names = all.map((it) => it.node).sort();
    const others = names.length > 4 ? ` and ${plural(names.length - 4, 'other')}` : '';
    return h('li', null, h('strong', null, names.slice(0, 4).join(', '), others), ': ', why);
  });
  return [
    verdict && h('p', { class: missing ? 'verdict' : null }, sentence(verdict)),
    grouped.length > 0 && h('ul', null, grouped),
    missing &&
      h('p', { class: 'muted' }, `Missing since ${instant(Date.parse(missing.at))}, when ${causeOf(missing.reason)}.`),
    missing?.details && h('p', { class: 'muted' }, missing.details),
    answer.remaining_delay_in_millis > 0 &&
      h('p', null, `It is placed elsewhere in ${duration(answer.remaining_delay_in_millis)}.`),
  ];
}
