// The frame around the pages, and going from one to another.

import { clusterPage } from './cluster/page.js';
import { explorePage } from './explore/page.js';
import { binPage } from './indices/bin.js';
import { detailPage } from './indices/detail.js';
import { listPage } from './indices/list.js';
import { tasksPage } from './indices/tasks.js';
import { hasStatus, ROOT } from './lib/api.js';
import { fill, h, patch } from './lib/dom.js';
import { icon } from './lib/icons.js';
import { listenForKeys, showKeys } from './lib/keys.js';
import { currentPlace, link } from './lib/route.js';
import { onHealth, userName } from './lib/session.js';
import { toggleTheme } from './lib/theme.js';
import { badge, button, empty, healthBadge, iconButton } from './lib/widgets.js';
import { requestsPage } from './requests/page.js';

/** @typedef {import('./lib/route.js').Page} Page */

const SECTIONS = /** @type {const} */ (['cluster', 'indices', 'explore', 'requests']);
/** @type {Map<string, {title: string, section: string, open: Page}>} */
const PAGES = new Map([
  ['cluster', { title: 'Cluster', section: 'cluster', open: clusterPage }],
  ['indices', { title: 'Indices', section: 'indices', open: listPage }],
  ['index', { title: 'Index', section: 'indices', open: detailPage }],
  ['bin', { title: 'Recycle bin', section: 'indices', open: binPage }],
  ['tasks', { title: 'Tasks', section: 'indices', open: tasksPage }],
  ['explore', { title: 'Explore', section: 'explore', open: explorePage }],
  ['requests', { title: 'Requests', section: 'requests', open: requestsPage }],
]);

/** @type {Page} */
function missingPage({ root }) {
  root.append(empty('warning', 'There is no such page', h('a', { href: link('cluster') }, 'Go to the cluster')));
}

const nav = h('nav', { 'aria-label': 'Sections' });
const status = h('a', { class: 'status', href: link('cluster') });
const user = h('span', { class: 'user' });
const main = h('main', { tabindex: -1 });
document.body.prepend(
  button('Skip to the content', () => main.focus(), { class: 'button skip' }),
  h(
    'header',
    { class: 'top' },
    h('span', { class: 'brand' }, h('img', { src: `${ROOT}_console/icon.svg`, alt: '' }), 'Shoal'),
    nav,
    h('span', { role: 'status' }, status),
    user,
    iconButton('keys', 'Keys', showKeys),
    iconButton('theme', 'Switch between light and dark', toggleTheme),
  ),
  main,
);

/** @type {{page: string, visit: AbortController, update: ReturnType<Page>} | undefined} */
let shown;

function navigate() {
  const place = currentPlace();
  const page = place.page || 'cluster';
  if (shown?.page === page && shown.update) return shown.update(place.params);
  const { title, section, open } = PAGES.get(page) ?? { title: 'No such page', section: '', open: missingPage };
  document.title = `${title} · Shoal`;
  document.querySelector('dialog')?.close();
  patch(
    nav,
    SECTIONS.map((name) =>
      h(
        'a',
        { href: link(name), 'aria-current': name === section ? 'page' : null },
        icon(name),
        PAGES.get(name)?.title,
      ),
    ),
  );
  const [root, visit] = [h('div', { class: `page ${page}` }), new AbortController()];
  fill(main, root);
  main.ariaLabel = title;
  // A screen reader then says where the user has come to.
  if (shown) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  shown?.visit.abort();
  shown = { page, visit, update: open({ root, params: place.params, signal: visit.signal }) };
}

onHealth(({ health, error }) => {
  // A user who may not monitor has nothing to see on the first page.
  if (hasStatus(error, 403) && !location.hash) location.replace(link('explore'));
  const trouble = badge(hasStatus(error, 401) ? 'Logged out' : 'No answer', 'red');
  status.hidden = hasStatus(error, 403) || !(health || error);
  patch(
    status,
    h('span', { class: 'name' }, health?.cluster_name),
    error ? trouble : health && healthBadge(health.status),
  );
});
userName.then((name) => name && fill(user, icon('user'), name));
listenForKeys();
addEventListener('hashchange', navigate);
navigate();
