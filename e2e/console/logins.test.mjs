// The console under authentication, for users with all privileges, few and none.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { copyAsCurl, open, picture, region, send, shows } from './browser.mjs';
import { logLines, loneServer } from './servers.mjs';

const [API, password] = ['/_plugins/_security/api', 'a long password'];
const server = await loneServer(password);
await server.fill('own', logLines(20));
await server.fill('private', logLines(1));
await server.call(`PUT ${API}/roles/reader`, {
  index_permissions: [{ index_patterns: ['own'], allowed_actions: ['read'] }],
});
await server.call(`PUT ${API}/internalusers/ann`, { password, opendistro_security_roles: ['reader'] });
await server.call(`PUT ${API}/internalusers/nobody`, { password });
const as = (username) => ({ httpCredentials: { username, password } });

test('a stranger is asked to log in', async () => {
  for (const path of ['/', '/_console', '/_console/main.js']) {
    const response = await fetch(server.url + path, {
      headers: { accept: 'text/html', 'upgrade-insecure-requests': '1' },
    });
    assert.deepEqual([response.status, response.headers.get('www-authenticate').split(' ')[0]], [401, 'Basic']);
  }
});

test('the admin sees everything, and curl is left to ask for the password', async (t) => {
  const page = await open(t, server, '/', as('admin'));
  await shows(page.locator('.top'), 'admin', 'yellow');
  await shows(region(page, 'Unassigned'), 'own', 'private');
  await page.getByRole('link', { name: 'Requests' }).click();
  assert.equal(await copyAsCurl(page), `curl -u 'admin' -X GET '${server.url}/_cluster/health'`);
});

test('a reader is told what is withheld, and can explore', async (t) => {
  const page = await open(t, server, '/', as('ann'));
  const main = page.locator('main');
  await region(page, '20 documents').waitFor();
  await page.keyboard.type('gc');
  await shows(main, 'cluster:monitor/health', 'cluster:monitor/nodes/info', 'indices:monitor/stats');
  assert.equal(await page.getByRole('alert').count(), 0);
  await picture(page, 'reader');
  await main.getByRole('link', { name: 'Explore' }).click();
  await region(page, '20 documents').waitFor();
  await region(page, 'Over time').waitFor();
  await page.keyboard.type('gi');
  await shows(main, 'do not let you see sizes and health', '1 index');
  assert.deepEqual(await page.getByRole('rowheader').allTextContents(), ['own']);
  await page.keyboard.type('gr');
  await send(page, 'GET /private/_search');
  await shows(region(page, 'Answer'), '403 Forbidden');
});

test('a user without roles gets pages that say so', async (t) => {
  const page = await open(t, server, '/', as('nobody'));
  await shows(page.locator('body'), 'nobody', 'Choose what to search');
  const pages = {
    gi: 'do not let you see the list of indices',
    gt: 'Nothing is running',
    gb: 'do not let you see the recycle bin',
  };
  for (const [keys, text] of Object.entries(pages)) {
    await page.keyboard.type(keys);
    await shows(page.locator('main'), text);
  }
});
