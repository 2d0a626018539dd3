// The map of a real cluster.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, open, picture, region, shows } from './browser.mjs';
import { cluster, logLines } from './servers.mjs';

const server = await cluster();
const settle = () =>
  server.call('GET /_cluster/health?wait_for_status=green&wait_for_no_relocating_shards=true&timeout=2m');
const throttle = (rate) =>
  server.call('PUT /_cluster/settings', { transient: { 'indices.recovery.max_bytes_per_sec': rate } });
await server.call('PUT /_cluster/settings', { transient: { 'cluster.routing.rebalance.enable': 'none' } });
for (const [name, shards] of Object.entries({ 'logs-web': 12, metrics: 9, orders: 6, products: 6, users: 3 })) {
  await server.call(`PUT /${name}`, { settings: { number_of_shards: shards } });
}
await server.call('PUT /sessions', {
  settings: { number_of_replicas: 0, 'routing.allocation.require._name': 'data-1' },
});
await server.fill('sessions', logLines(3000));
await server.call('POST /sessions/_flush');
await settle();

test('a move is shown while it lasts, and an unassigned copy says why', async (t) => {
  const page = await open(t, server, '/_console', { viewport: { width: 1280, height: 760 } });
  const [map, shard] = [page.getByRole('application'), region(page, 'Shard')];
  await shows(page.locator('main'), 'Every copy has started', '73 copies');
  await shows(region(page, 'Nodes'), 'coordinator', 'data-3', 'elected master', ' free');

  // Three nodes cannot hold four copies of a shard.
  await server.call('PUT /users/_settings', { number_of_replicas: 3 });
  await server.call('GET /_cluster/health?wait_for_active_shards=76&timeout=2m');
  await throttle('100b');
  await server.call('PUT /sessions/_settings', { 'routing.allocation.require._name': 'data-3' });
  await shows(region(page, 'Recoveries'), 'sessions shard 0', 'data-1 → data-3', 'copying files');
  await shows(region(page, 'Unassigned'), 'users', '3 replicas');
  await shows(
    shard,
    'users shard 0',
    'Cannot allocate',
    'data-1, data-2, data-3: a copy of this shard is already',
    'a replica was added',
  );
  await shows(page.locator('.tiles'), 'Some replicas are missing', 'Unassigned3');
  const frame = () =>
    map
      .locator('canvas')
      .last()
      .evaluate((canvas) => canvas.toDataURL());
  const first = await frame();
  await eventually(async () => assert.notEqual(await frame(), first));
  await picture(page, 'cluster');
  await page.emulateMedia({ colorScheme: 'dark' });
  await picture(page, 'cluster-dark');

  await map.focus();
  const spoken = page.locator('.map [aria-live]');
  for (const [key, text] of [
    ['End', 'users, shard 2, replica, unassigned'],
    ['n', 'sessions, shard 0, primary, moving away from data-1'],
    ['n', 'sessions, shard 0, primary, recovering on data-3'],
    ['PageUp', /^logs-web, .* on data-2$/],
  ]) {
    await page.keyboard.press(key);
    await shows(spoken, text);
  }
  await shows(shard, 'logs-web shard', '0 documents');

  await page.getByLabel('Filter indices').fill('sess');
  await shows(region(page, 'Shards'), '1 copy, as of');
  await map.click({ position: { x: 145, y: 25 } });
  await shows(shard, 'sessions shard 0', '3,000 documents', 'Primary on data-1leaving', 'Primary on data-3recovering');

  await throttle(null);
  await server.call('PUT /users/_settings', { number_of_replicas: 1 });
  await shows(shard, 'Primary on data-3started');
  await region(page, 'Recoveries').waitFor({ state: 'detached' });
  await shows(page.locator('.tiles'), 'Every copy has started');
  await page.setViewportSize({ width: 400, height: 800 });
  await eventually(async () => assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400));
  await picture(page, 'narrow');
});
