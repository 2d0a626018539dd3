// One index: its figures, mapping, aliases and settings.

import { api, hasStatus, path } from '../lib/api.js';
import { ask, toast } from '../lib/dialog.js';
import { fill, h, patch } from '../lib/dom.js';
import { bytes, count, instant, plural, UNKNOWN } from '../lib/format.js';
import { parseExact, textOf } from '../lib/json.js';
import { poll } from '../lib/poll.js';
import { link } from '../lib/route.js';
import { badge, button, card, empty, healthBadge, loading, problem, table, tile } from '../lib/widgets.js';
import { Catalog } from './catalog.js';
import { mappingCard } from './mapping.js';

/** @typedef {import('./catalog.js').Index} Index */
/** @typedef {import('../lib/api.js').Json} Json */

/** @type {import('../lib/route.js').Page} */
export function detailPage({ root, params, signal }) {
  const name = params.get('name') ?? '';
  const [actions, aliases, figures] = [
    h('span', { class: 'actions' }),
    h('span', { class: 'grow' }),
    h('div', { class: 'stack' }, loading()),
  ];
  const [mapping, settings] = [h('div'), h('div')];
  const title = h('h1', null, h('a', { href: link('indices') }, 'Indices'), h('span', { class: 'muted' }, ' / '), name);
  root.append(
    h('header', { class: 'heading' }, title, aliases, actions),
    figures,
    h('div', { class: 'halves' }, mapping, settings),
  );

  function showMissing() {
    patch(actions);
    patch(
      figures,
      empty(
        'indices',
        'There is no such index',
        'If it was deleted, it may be in the ',
        h('a', { href: link('bin') }, 'recycle bin'),
        '.',
      ),
    );
  }
  // Anybody can write a link, and a pattern in one must not get a Delete button.
  if (!/^[^_*,<][^*,]*$/.test(name)) return showMissing();

  /**
   * @param {HTMLElement} place
   * @param {string} subject
   * @param {string} target
   * @param {(answer: Json) => import('../lib/dom.js').Child} render
   */
  function load(place, subject, target, render) {
    api(target, { signal, parse: parseExact }).then(
      (answer) => fill(place, render(answer[name] ?? {})),
      (error) => fill(place, subject && problem(error, subject)),
    );
  }

  const catalog = new Catalog();
  let isDescribed = false;
  poll(
    signal,
    async (round) => {
      const index = (await catalog.read(path`/${name}`, { withHidden: true, limit: 1 }, round)).indices.find(
        (it) => it.name === name,
      );
      if (!index) {
        showMissing();
        return 5000;
      }
      patch(figures, catalog.refusal ? problem(catalog.refusal, 'its size and health') : tiles(index));
      patch(
        actions,
        h('a', { class: 'button primary', href: link('explore', { index: name }) }, 'Explore'),
        h('a', { class: 'button', href: link('cluster', { filter: name }) }, 'Show on the map'),
        button('Delete…', () => askToDelete(index), { class: 'button wary' }),
      );
      if (!isDescribed) {
        load(mapping, 'its mapping', path`/${name}/_mapping`, (it) => mappingCard(it.mappings ?? {}));
        load(settings, 'its settings', path`/${name}/_settings?flat_settings=true`, (it) =>
          settingsCard(it.settings ?? {}),
        );
        load(aliases, '', path`/${name}/_alias`, (it) =>
          Object.keys(it.aliases ?? {})
            .slice(0, 20)
            .map((alias) => badge(`alias ${alias}`)),
        );
      }
      isDescribed = true;
      return 4000;
    },
    (error) => (hasStatus(error, 404) ? showMissing() : patch(figures, problem(error, 'this index'))),
  );
}

/** @param {Index} index */
function tiles(index) {
  return h(
    'dl',
    { class: 'tiles' },
    tile('Health', healthBadge(index.health), index.isClosed ? 'Closed' : 'Open', `lead ${index.health}`),
    tile('Documents', count(index.documents)),
    tile('Size', bytes(index.size), 'All copies, on the volumes'),
    tile('Tier', index.tier || UNKNOWN, index.coldSize ? `${bytes(index.coldSize)} in the bucket` : ''),
    tile('Shards', count(index.shards), `${plural(index.replicas ?? 0, 'replica')} of each`),
    tile('Created', instant(index.created ?? 0, 10), instant(index.created ?? 0).slice(11)),
  );
}

/** @param {Json} settings */
function settingsCard(settings) {
  const rows = Object.entries(settings).map(([name, value]) =>
    h('tr', null, h('th', { scope: 'row', class: 'mono' }, name), h('td', { class: 'wraps' }, textOf(value))),
  );
  return card('Settings', null, table('Settings', ['Setting', 'Value'], rows));
}

/** @param {Index} index */
function askToDelete({ name, documents }) {
  const held = documents === null ? '' : `It has ${plural(documents, 'document')}. `;
  const body = h(
    'p',
    null,
    `${held}It can be restored for as long as the recycle bin keeps it, unless the bin is switched off.`,
  );
  ask({ title: `Delete ${name}?`, body, verb: 'Delete' }, async () => {
    await api(path`/${name}`, { method: 'DELETE' });
    toast(`Deleted ${name}.`);
    location.hash = link('indices');
  });
}
