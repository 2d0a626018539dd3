// The recycle bin: deleted indices, and bringing them back.

import { api, path } from '../lib/api.js';
import { ask, toast } from '../lib/dialog.js';
import { h, patch } from '../lib/dom.js';
import { bytes, count, duration, instant, plural } from '../lib/format.js';
import { debounce, poll } from '../lib/poll.js';
import {
  actionsHeading,
  badge,
  button,
  empty,
  filterBox,
  loading,
  numberCell,
  problem,
  table,
} from '../lib/widgets.js';
import { tabs } from './tabs.js';

/**
 * @typedef {object} Entry
 * @property {string} index
 * @property {string} id
 * @property {number} deleted_at_millis
 * @property {number} expires_at_millis
 * @property {number} size_in_bytes
 * @property {number} number_of_shards
 * @property {boolean} restorable
 */

const MOST_ROWS = 200;

/** @type {import('../lib/route.js').Page} */
export function binPage({ root, signal }) {
  const [trouble, tools, body] = [h('div'), h('span', { class: 'actions grow' }), h('div', null, loading())];
  const filter = filterBox('Filter deleted indices', '', debounce(signal, render));
  root.append(tabs('bin'), h('section', { class: 'card' }, h('header', null, filter, tools), trouble, body));
  /** @type {Entry[]} */
  let entries = [];

  /** @param {string} method @param {string} target @param {string} outcome */
  async function change(method, target, outcome) {
    await api(target, { method });
    toast(outcome);
    reload();
  }

  /** @param {Entry} entry */
  function restore({ index, id }) {
    const name = h('input', { value: index, required: true, autofocus: true, spellcheck: 'false' });
    const question = {
      title: `Restore ${index}`,
      body: h('label', { class: 'field' }, 'Under the name', name),
      verb: 'Restore',
      isHarmless: true,
    };
    ask(question, () =>
      change('POST', path`/_recycle_bin/${index}/_restore?id=${id}&name=${name.value}`, `Restored ${name.value}.`),
    );
  }

  /** @param {Entry} entry */
  function purge({ index, id, size_in_bytes: size }) {
    const question = {
      title: `Delete ${index} for good?`,
      body: h('p', null, `This frees ${bytes(size)}, and cannot be undone.`),
      verb: 'Delete for good',
    };
    ask(question, () => change('DELETE', path`/_recycle_bin/${index}?id=${id}`, `Deleted ${index} for good.`));
  }

  function held() {
    const size = entries.reduce((sum, entry) => sum + entry.size_in_bytes, 0);
    return `${plural(entries.length, 'index', 'indices')}, ${bytes(size)}`;
  }

  function purgeAll() {
    const warning = `All that it holds is deleted for good, whatever the filter shows: ${held()}.`;
    ask({ title: 'Empty the recycle bin?', body: h('p', null, warning), verb: 'Empty the bin' }, () =>
      change('DELETE', '/_recycle_bin', 'Emptied the recycle bin.'),
    );
  }

  /** @param {Entry} entry */
  function row(entry) {
    return h(
      'tr',
      { key: entry.id },
      h('th', { scope: 'row' }, entry.index, !entry.restorable && [' ', badge('not restorable now', 'yellow')]),
      h('td', null, instant(entry.deleted_at_millis)),
      h('td', { title: instant(entry.expires_at_millis) }, `in ${duration(entry.expires_at_millis - Date.now())}`),
      numberCell(bytes(entry.size_in_bytes)),
      numberCell(count(entry.number_of_shards)),
      numberCell(
        button('Restore…', () => restore(entry), {
          disabled: !entry.restorable,
          'aria-label': `Restore ${entry.index}`,
        }),
        button('Delete for good…', () => purge(entry), {
          class: 'button quiet wary',
          'aria-label': `Delete ${entry.index} for good`,
        }),
      ),
    );
  }

  function render() {
    patch(
      tools,
      entries.length > 0 && [
        h('span', { class: 'muted' }, held()),
        button('Empty the bin…', purgeAll, { class: 'button wary' }),
      ],
    );
    if (entries.length === 0)
      return patch(
        body,
        empty(
          'bin',
          'The recycle bin is empty',
          'An index that is deleted waits here for a while, and can be restored.',
        ),
      );
    const wanted = entries.filter((entry) => entry.index.includes(filter.value.trim()));
    patch(
      body,
      table(
        'Deleted indices',
        ['Name', 'Deleted', 'Gone for good', '#Size', '#Shards', actionsHeading()],
        wanted.slice(0, MOST_ROWS).map(row),
      ),
      wanted.length > MOST_ROWS &&
        h('footer', null, `The newest ${MOST_ROWS} of ${count(wanted.length)}. Filter to see the others.`),
    );
  }

  const reload = poll(
    signal,
    async (round) => {
      entries = (await api('/_recycle_bin', { signal: round })).indices;
      patch(trouble);
      render();
      return 4000 + entries.length;
    },
    (error) => {
      patch(trouble, problem(error, 'the recycle bin'));
      if (entries.length === 0) patch(body);
    },
  );
}
