// The requests that a user has sent from this browser.

import { ask } from '../lib/dialog.js';
import { h, patch } from '../lib/dom.js';
import { instant } from '../lib/format.js';
import { userName } from '../lib/session.js';
import { load, save } from '../lib/store.js';
import { badge, button, card } from '../lib/widgets.js';
import { textOfRequest } from './parse.js';
import { withoutSecrets } from './secrets.js';

/** @typedef {import('./parse.js').Request} Request */
/** @typedef {Request & {status: number, at: number, isCut: boolean}} Entry */

const [MOST_ENTRIES, LONGEST_BODY] = [100, 20_000];
const CUT = '\n# Its body or parameters were not kept, being long or perhaps secret.';
const key = userName.then((name) => `history of ${name}`);

/** Read each time, since another tab may have added to it. @returns {Promise<Entry[]>} */
async function entries() {
  const stored = load(await key);
  return Array.isArray(stored)
    ? stored.filter((it) => [it?.method, it?.path, it?.body].every((part) => typeof part === 'string'))
    : [];
}

/** @param {number} status */
export function toneOf(status) {
  return status < 300 ? 'green' : status < 500 ? 'yellow' : 'red';
}

/** @param {(text: string) => void} onChoose */
export function historyCard(onChoose) {
  const body = h('div');

  /** @param {Entry[]} all */
  function render(all) {
    const rows = all.map((entry) => {
      const note = `${instant(entry.at)}${entry.isCut ? ' · not kept whole' : ''}`;
      const what = h(
        'span',
        { class: 'grow' },
        h('span', { class: 'mono', title: entry.path }, h('b', { class: 'method' }, entry.method), ` ${entry.path}`),
        h('small', null, note),
      );
      return h(
        'li',
        { key: textOfRequest(entry) },
        button(
          [what, badge(entry.status, toneOf(entry.status))],
          () => onChoose(textOfRequest(entry) + (entry.isCut ? CUT : '')),
          { class: 'row' },
        ),
      );
    });
    const hint = h(
      'p',
      { class: 'muted padded' },
      'What you send is listed here. It stays in this browser, without bodies that may hold a secret.',
    );
    patch(body, all.length > 0 ? h('ul', { class: 'rows' }, rows) : hint);
  }

  /** @param {Entry[]} all */
  async function store(all) {
    save(await key, all);
    render(all);
  }

  const clear = () =>
    ask({ title: 'Clear the history?', body: h('p', null, 'This cannot be undone.'), verb: 'Clear' }, () => store([]));
  entries().then(render);
  return {
    element: card('History', button('Clear…', clear, { class: 'button quiet' }), body),
    /** @param {Request} request @param {number} status */
    async add(request, status) {
      const kept = withoutSecrets(request.body.length > LONGEST_BODY ? { ...request, body: '' } : request);
      const text = textOfRequest(kept);
      const others = (await entries()).filter((entry) => textOfRequest(entry) !== text);
      await store(
        [{ ...kept, status, at: Date.now(), isCut: text !== textOfRequest(request) }, ...others].slice(0, MOST_ENTRIES),
      );
    },
  };
}
