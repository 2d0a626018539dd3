// What all pages share: the way in, the policy, themes, keys and polling.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { copyAsCurl, eventually, open, picture, press, region, send, shows } from './browser.mjs';
import { loneServer, proxy } from './servers.mjs';

const server = await loneServer();

test('a browser that opens / is led through an empty server, by keys alone', async (t) => {
  const page = await open(t, server, '/');
  assert.equal(page.url(), `${server.url}/_console`);
  await shows(page.locator('main'), 'Every copy has started', 'No indices yet', 'shoal load');
  await shows(region(page, 'Nodes'), 'lone', 'elected master');
  await picture(page, 'empty');
  await page.keyboard.press('Tab');
  await shows(page.locator(':focus'), 'Skip to the content');
  for (const [keys, text] of [
    ['gi', 'Hidden indices'],
    ['gt', 'Nothing is running'],
    ['gb', 'The recycle bin is empty'],
    ['ge', 'No indices yet'],
    ['gr', 'Nothing has been sent'],
  ]) {
    await page.keyboard.type(keys);
    await shows(page.locator('main'), text);
  }
  await page.keyboard.press('?');
  await shows(page.getByRole('dialog'), 'Send the request at the cursor');
  await page.keyboard.press('Escape');
  await page.keyboard.press('/');
  await page.keyboard.press('Control+Enter');
  await shows(region(page, 'Answer'), '200 OK', '"status": "green"');
  await page.keyboard.press('Tab');
  assert.equal(await page.locator('textarea:focus').count(), 0);
});

test('the policy stops markup, inline scripts and styles', async (t) => {
  const page = await open(t, server, '/_console');
  const outcome = await page.evaluate(() => {
    const fails = (action) =>
      Promise.resolve()
        .then(action)
        .then(
          () => 'allowed',
          (error) => error.name,
        );
    document.body.setAttribute('style', 'margin: 77px');
    return Promise.all([
      fails(() => (document.body.innerHTML = '<b>markup</b>')),
      fails(() => (document.createElement('script').text = 'window.ran = true')),
      fails(() => window.trustedTypes.createPolicy('default', {})),
      getComputedStyle(document.body).margin,
    ]);
  });
  assert.deepEqual(outcome, ['TypeError', 'TypeError', 'TypeError', '0px']);
  await eventually(() => assert.ok(page.faults.length >= 4));
  page.removeAllListeners('console');
  page.faults.length = 0;
});

test('the theme follows the system until another is chosen', async (t) => {
  const page = await open(t, server, '/_console', { colorScheme: 'dark' });
  const isDark = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 100);
  assert.equal(await isDark(), true);
  await press(page, 'Switch between light and dark');
  assert.equal(await isDark(), false);
  await page.reload();
  assert.equal(await isDark(), false);
});

test('it works under the prefix of a proxy, and stays there', async (t) => {
  const front = await proxy(server, '/search/eu');
  const page = await open(t, front, '/');
  await shows(region(page, 'Nodes'), 'lone');
  await page.goto(`${front.url}/_console/#/requests`);
  assert.equal(page.url(), `${front.url}/_console#/requests`);
  await send(page, 'GET /_cat/nodes');
  await shows(region(page, 'Answer'), '200 OK', 'lone');
  await send(page, 'GET /../%2e%2e/other');
  await shows(region(page, 'Answer'), 'cannot send a path');
  await page.getByRole('textbox', { name: 'Requests' }).fill('GET //_cat/health');
  assert.equal(await copyAsCurl(page), `curl -X GET '${front.url}/_cat/health'`);
});

test('a coordinator that stops answering is reported, and found again', async (t) => {
  const page = await open(t, server, '/_console');
  await shows(page.locator('.top'), 'green');
  await page.route('**/_cluster/health*', (route) => route.abort());
  await shows(page.locator('body'), 'No answer', 'The coordinator does not answer.');
  await page.unroute('**/_cluster/health*');
  await shows(page.locator('.top'), 'green');
});

test('polls do not overlap, rest after a slow round, and stop while the tab is hidden', async (t) => {
  const page = await open(t, server, '/_console#/requests', { prepare: (it) => it.clock.install({ time: 0 }) });
  await page.clock.pauseAt(3_600_000);
  await page.evaluate(async () => {
    const { poll } = await import('./_console/lib/poll.js');
    window.rounds = [];
    window.hide = (value) =>
      Object.defineProperty(document, 'hidden', { value, configurable: true }).dispatchEvent(
        new Event('visibilitychange'),
      );
    poll(new AbortController().signal, () => new Promise((end) => window.rounds.push(end)), reportError);
  });
  const roundsAfter = async (action, millis) => {
    await page.evaluate(action);
    await page.clock.runFor(millis);
    return page.evaluate(() => window.rounds.length);
  };
  assert.equal(await roundsAfter(() => {}, 10_000), 1);
  assert.equal(await roundsAfter(() => window.rounds[0](1000), 39_000), 1);
  assert.equal(await roundsAfter(() => {}, 1500), 2);
  assert.equal(await roundsAfter(() => [window.hide(true), window.rounds[1](1000)], 600_000), 2);
  assert.equal(await roundsAfter(() => window.hide(false), 1), 3);
});
