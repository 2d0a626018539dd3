// The tabs that the pages about indices share.

import { h } from '../lib/dom.js';
import { link } from '../lib/route.js';

const TABS = { indices: 'Indices', bin: 'Recycle bin', tasks: 'Tasks' };

/** @param {keyof typeof TABS} current */
export function tabs(current) {
  const links = Object.entries(TABS).map(([page, title]) =>
    h('a', { href: link(page), 'aria-current': page === current ? 'page' : null }, title),
  );
  return h(
    'div',
    null,
    h('h1', { class: 'unseen' }, TABS[current]),
    h('nav', { class: 'tabs', 'aria-label': 'About indices' }, links),
  );
}
