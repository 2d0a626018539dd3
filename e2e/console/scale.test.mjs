// 100,000 shards, in answers that are made up here. What is counted is requests and elements, never time.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, open, picture, press, region, shows } from './browser.mjs';
import { loneServer } from './servers.mjs';

const server = await loneServer();
const [INDICES, SHARDS, NODES] = [20_000, 5, 60];
const names = Array.from({ length: INDICES }, (_, n) => `tenant-${n}`);
const copies = Array.from({ length: INDICES * SHARDS }, (_, n) => {
  const [copy, node] = [{ i: names[Math.floor(n / SHARDS)], s: String(n % SHARDS), p: 'p' }, n % NODES];
  if (n % 1000 === 999) return { ...copy, st: 'UNASSIGNED', id: null, n: null, ur: 'NODE_LEFT' };
  return { ...copy, st: 'STARTED', id: `id-${node}`, n: `data-${node}`, ur: null };
});
const indices = names.map((index, n) => ({
  index,
  health: 'green',
  status: 'open',
  'docs.count': String(n),
  'store.size': String(n * 1000),
  pri: '5',
  rep: '0',
  'creation.date': '0',
}));

/** Answers a `_list` table in pages, and gives the list of the requests. */
async function serve(page, table, rows, nameOf) {
  const asked = [];
  await page.route(new RegExp(`/_list/${table}`), (route) => {
    const url = new URL(route.request().url());
    const word = url.pathname.split('/')[3]?.replaceAll('*', '') ?? '';
    const [all, from] = [rows.filter((row) => nameOf(row).includes(word)), Number(url.searchParams.get('next_token'))];
    const to = from + Number(url.searchParams.get('size'));
    asked.push(url);
    return route.fulfill({ json: { next_token: to < all.length ? String(to) : null, [table]: all.slice(from, to) } });
  });
  return asked;
}

const elementsOf = (page) => page.evaluate(() => document.querySelectorAll('*').length);

test('the map holds 100,000 shards in few elements, and reads them only when they change', async (t) => {
  let [asked, versionsRead, version] = [[], 0, 'a'];
  const prepare = async (page) => {
    await page.clock.install();
    asked = await serve(page, 'shards', copies, (row) => row.i);
    await page.route('**/_cluster/state/version*', (route) =>
      route.fulfill({ json: { state_uuid: version, read: ++versionsRead } }),
    );
    await page.route('**/_cat/nodes*', (route) => route.fulfill({ json: [] }));
    await page.route('**/_cluster/allocation/explain*', (route) =>
      route.fulfill({ json: { allocate_explanation: 'no node has a copy' } }),
    );
  };
  const page = await open(t, server, '/_console', { prepare });
  const [map, spoken] = [page.getByRole('application'), page.locator('.map [aria-live]')];
  await shows(region(page, 'Shards'), '100,000 copies');
  await shows(region(page, 'Unassigned'), 'tenant-199', 'And 70 other indices');
  await shows(region(page, 'Shard'), 'No node has a copy.');
  assert.ok((await elementsOf(page)) < 1000);
  await picture(page, 'large');

  await map.focus();
  for (const key of ['End', 'ArrowRight', 'Home', 'ArrowLeft', 'PageDown', 'PageDown', 'End'])
    await page.keyboard.press(key);
  await shows(spoken, 'tenant-19992, shard 1, primary, on data-1');
  const { width, height } = await map.boundingBox();
  await map.evaluate((view) => view.scrollTo(0, view.scrollHeight));
  await map.hover({ position: { x: width / 3, y: height - 12 } });
  await shows(page.locator('.tip'), 'on data-59');
  const inked = (canvas) =>
    canvas
      .getContext('2d')
      .getImageData(300, canvas.height - 100, 100, 100)
      .data.filter((value, at) => at % 4 === 3 && value > 0).length;
  await eventually(async () => assert.ok((await map.locator('canvas').first().evaluate(inked)) > 2000));

  // This skips the pause that follows so long a list.
  await page.clock.fastForward(11_000);
  await eventually(() => assert.ok(versionsRead >= 3));
  assert.equal(asked.length, 5);
  version = 'b';
  await eventually(() => assert.equal(asked.length, 10));
  await page.getByLabel('Filter indices').fill('tenant-19999');
  await shows(region(page, 'Shards'), /(?<![\d,])5 copies/);
});

test('the list of indices reads and shows a part, and reaches the rest', async (t) => {
  const page = await open(t, server, '/_console#/indices', {
    prepare: (it) => serve(it, 'indices', indices, (row) => row.index),
  });
  await shows(page.locator('main'), 'These are the newest 5,000', '1–50 of 5,000');
  await press(page, 'load more');
  await press(page, 'Size');
  await press(page, 'Next');
  await shows(page.locator('main'), '51–100 of 20,000');
  await shows(page.getByRole('rowheader').first(), 'tenant-19949');
  assert.ok((await elementsOf(page)) < 2000);
});
