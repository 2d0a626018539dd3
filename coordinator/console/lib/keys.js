// The keys that work on every page, and the list of them all.

import { show } from './dialog.js';
import { h } from './dom.js';
import { link } from './route.js';
import { button } from './widgets.js';

/** @type {Record<string, string>} */
const PLACES = { c: 'cluster', i: 'indices', b: 'bin', t: 'tasks', e: 'explore', r: 'requests' };
const HELP = [
  ['Anywhere', 'g c', 'Cluster'],
  ['', 'g i', 'Indices'],
  ['', 'g b', 'Recycle bin'],
  ['', 'g t', 'Tasks'],
  ['', 'g e', 'Explore'],
  ['', 'g r', 'Requests'],
  ['', '/', 'The filter, query bar or editor'],
  ['Shard map', '← → ↑ ↓', 'Another copy'],
  ['', 'PgUp PgDn', 'Another node'],
  ['', 'n', 'The next copy that has not started'],
  ['Histogram', '← →', 'Another bar; with Shift, several'],
  ['', 'Enter', 'Narrow the search to those bars'],
  ['Editor', 'Ctrl Enter', 'Send the request at the cursor'],
];

export function showKeys() {
  const rows = HELP.map(([where, keys, effect]) =>
    h(
      'tr',
      null,
      h('th', { scope: 'row' }, where),
      h(
        'td',
        null,
        keys.split(' ').map((key) => h('kbd', null, key)),
      ),
      h('td', null, effect),
    ),
  );
  const dialog = show(
    'Keys',
    h('table', { class: 'keys' }, rows),
    h(
      'footer',
      null,
      button('Close', () => dialog.close()),
    ),
  );
}

export function listenForKeys() {
  let previous = '';
  document.addEventListener('keydown', (event) => {
    const isTyping = event.target instanceof Element && event.target.closest('input, textarea, select, dialog');
    const place = previous === 'g' && PLACES[event.key];
    previous = '';
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    previous = event.key;
    if (place) location.hash = link(place);
    else if (event.key === '?') showKeys();
    else if (event.key === '/') /** @type {HTMLElement | null} */ (document.querySelector('[data-slash]'))?.focus();
    else return;
    event.preventDefault();
  });
}
