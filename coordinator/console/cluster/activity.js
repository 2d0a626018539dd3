// The lists beside the map: what is missing, and what is on its way.

import { h } from '../lib/dom.js';
import { bytes, count, duration, percent, plural } from '../lib/format.js';
import { badge, button, card, progress } from '../lib/widgets.js';
import { causeOf } from './inspector.js';

/** @typedef {import('./shards.js').Copy} Copy */
/** @typedef {import('./shards.js').Recovery} Recovery */

const MOST_ROWS = 30;

/** @param {number} rows @param {string} one @param {string} many */
function rest(rows, one, many) {
  return (
    rows > MOST_ROWS &&
    h('li', { class: 'muted padded' }, `And ${plural(rows - MOST_ROWS, `other ${one}`, `other ${many}`)}.`)
  );
}

/**
 * A row for each index, those that lack a primary first.
 * @param {Copy[]} missing
 * @param {(copy: Copy) => void} onSelect
 */
export function unassignedCard(missing, onSelect) {
  const groups = [...Map.groupBy(missing, (copy) => copy.index)];
  const rows = groups.slice(0, MOST_ROWS).map(([index, copies]) => {
    const primaries = copies.filter((copy) => copy.isPrimary).length;
    const lack =
      primaries > 0
        ? badge(plural(primaries, 'primary', 'primaries'), 'red')
        : badge(plural(copies.length, 'replica'), 'yellow');
    const label = [
      h('span', { class: 'grow' }, h('strong', null, index), h('small', null, `since ${causeOf(copies[0].cause)}`)),
      lack,
    ];
    return h(
      'li',
      { key: index },
      button(label, () => onSelect(copies[0]), { class: 'row' }),
    );
  });
  return card(
    'Unassigned',
    badge(count(missing.length)),
    h('ul', { class: 'rows' }, rows, rest(groups.length, 'index', 'indices')),
  );
}

/** @param {Map<string, Recovery>} recoveries */
export function recoveriesCard(recoveries) {
  const rows = [...recoveries]
    .slice(0, MOST_ROWS)
    .map(([key, it]) =>
      h(
        'li',
        { class: 'recovery', key },
        h(
          'span',
          { class: 'line' },
          h('span', { class: 'grow' }, h('strong', null, it.index), ` shard ${it.shard}`),
          h('span', null, `${it.from} → ${it.to}`),
        ),
        progress(it.share, `Recovery of ${it.index}, shard ${it.shard}`, 'yellow'),
        h(
          'small',
          null,
          [it.stage, it.share !== null && percent(it.share), it.bytes > 0 && bytes(it.bytes), duration(it.millis)]
            .filter(Boolean)
            .join(' · '),
        ),
      ),
    );
  return card(
    'Recoveries',
    badge(count(recoveries.size)),
    h('ul', { class: 'rows' }, rows, rest(recoveries.size, 'recovery', 'recoveries')),
  );
}
