// The cluster: its health, the map with what goes beside it, and the nodes.

import { hasStatus, optional } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { debounce, poll } from '../lib/poll.js';
import { link, remember } from '../lib/route.js';
import { onHealth } from '../lib/session.js';
import { card, empty, filterBox, loading, noIndices, notice, problem } from '../lib/widgets.js';
import { recoveriesCard, unassignedCard } from './activity.js';
import { inspector } from './inspector.js';
import { legendOf } from './legend.js';
import { ShardMap } from './map.js';
import { nodesCard } from './nodes.js';
import { readCopies, readRecoveries, successorOf } from './shards.js';
import { summary } from './summary.js';

/** @typedef {import('./shards.js').Copy} Copy */

/** @type {import('../lib/route.js').Page} */
export function clusterPage({ root, params, signal }) {
  const [health, trouble, state] = [h('div', { class: 'stack' }), h('div'), h('div', null, loading())];
  const [unassigned, recovering] = [h('div'), h('div')];
  const map = new ShardMap(choose, signal);
  const details = inspector(choose, signal);
  const filter = filterBox('Filter indices', params.get('filter') ?? '', debounce(signal, refilter));
  const legend = h('footer', { class: 'legend' });
  const side = h('div', { class: 'stack side' }, card('Shard', null, details.element), recovering, unassigned);
  root.append(
    h('h1', { class: 'unseen' }, 'Cluster'),
    health,
    h(
      'div',
      { class: 'split' },
      h(
        'div',
        { class: 'stack' },
        card('Shards', filter, trouble, state, map.element, legend),
        nodesCard((nodes) => map.setNodes(nodes), signal),
      ),
      side,
    ),
  );
  map.element.hidden = legend.hidden = true;

  const readVersion = optional();
  /** @type {Copy[]} */
  let copies = [];
  /** @type {Copy | null} */
  let selected = null;
  /** Until the user chooses, the worst unassigned copy is explained. */
  let hasChosen = false;
  let isRecovering = false;
  /** The state that the map shows. @type {string | undefined} */
  let version;

  /** @param {Copy | null} copy */
  function choose(copy, isByUser = true) {
    hasChosen ||= isByUser;
    selected = copy;
    map.select(copy, isByUser);
    details.show(copy);
  }

  function refilter() {
    remember('cluster', { filter: filter.value });
    version = undefined;
    reload();
  }

  /** @param {boolean} isWhole */
  function render(isWhole) {
    map.element.hidden = legend.hidden = copies.length === 0;
    side.hidden = copies.length === 0 && !filter.value.trim();
    map.setCopies(copies);
    const nothing = filter.value.trim()
      ? empty('explore', 'No index matches', 'A word matches anywhere in a name, and * stands for anything.')
      : noIndices();
    patch(
      state,
      copies.length === 0 && nothing,
      !isWhole && notice('warning', `These are the oldest ${count(copies.length)} copies. Filter to see the others.`),
    );
    patch(legend, legendOf(copies));
    const missing = copies
      .filter((copy) => copy.state === 'unassigned')
      .sort((a, b) => Number(b.isPrimary) - Number(a.isPrimary));
    patch(unassigned, missing.length > 0 && unassignedCard(missing, choose));
    choose(hasChosen ? selected && successorOf(selected, copies) : (missing.at(0) ?? null), false);
    const wasRecovering = isRecovering;
    isRecovering = copies.some((copy) => copy.state === 'recovering');
    if (isRecovering !== wasRecovering) follow();
  }

  const reload = poll(
    signal,
    async (round) => {
      // The version costs nothing, and the list is read only when it has changed.
      const current = (await readVersion('/_cluster/state/version?local=true', round))?.state_uuid;
      if (current && current === version) {
        patch(legend, legendOf(copies));
        return 1000;
      }
      const read = await readCopies(filter.value, round);
      [copies, version] = [read.copies, current];
      patch(trouble);
      render(read.isWhole);
      return (current ? 1000 : 5000) + copies.length / 10;
    },
    (error) => {
      version = undefined;
      filter.hidden = side.hidden = hasStatus(error, 403);
      const advice =
        filter.hidden &&
        h(
          'p',
          { class: 'padded' },
          'You can still search your indices under ',
          h('a', { href: link('explore') }, 'Explore'),
          '.',
        );
      patch(trouble, problem(error, 'the shards'), advice);
      if (copies.length === 0) patch(state);
    },
  );

  const follow = poll(
    signal,
    async (round) => {
      const recoveries = isRecovering ? await readRecoveries(filter.value, round) : new Map();
      map.setRecoveries(recoveries);
      patch(recovering, recoveries.size > 0 && recoveriesCard(recoveries));
      return isRecovering ? 1000 + 5 * recoveries.size + copies.length / 50 : Infinity;
    },
    (error) => patch(recovering, card('Recoveries', null, problem(error, 'how far they have come'))),
  );

  onHealth((reading) => patch(health, summary(reading)), signal);
}
