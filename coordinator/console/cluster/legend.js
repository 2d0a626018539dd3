// What the map's colours and shapes mean.

import { h } from '../lib/dom.js';
import { instant, plural } from '../lib/format.js';
import { link } from '../lib/route.js';
import { HUES } from './paint.js';

const STATES = ['primary', 'replica', 'recovering', 'unassigned'];

/** As of now. @param {import('./shards.js').Copy[]} copies */
export function legendOf(copies) {
  // The indices are named while each has a hue of its own, and the cells are large enough to show it.
  const areNamed = copies.length < 2000 && (copies.at(-1)?.ordinal ?? 0) < HUES.length;
  const names = areNamed ? [...new Set(copies.map((copy) => copy.index))] : [];
  const indices = names.map((name, at) =>
    h('a', { class: 'swatch index', href: link('index', { name }), style: `--hue: ${HUES[at]}` }, name),
  );
  // Health does not count the target of a move either.
  const counted = copies.reduce((sum, copy) => sum + Number(!copy.source), 0);
  return [
    areNamed && h('div', { key: 'indices' }, indices),
    h(
      'div',
      null,
      STATES.map((name) => h('span', { class: `swatch ${name}` }, name)),
      h('span', { class: 'tally' }, `${plural(counted, 'copy', 'copies')}, as of ${instant(Date.now()).slice(11)}`),
    ),
  ];
}
