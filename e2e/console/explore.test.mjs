// Searching, and what becomes of users' text.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, open, picture, press, region, send, shows } from './browser.mjs';
import { logLines, loneServer } from './servers.mjs';

const server = await loneServer();
const lines = logLines(2000);
await server.fill('logs', lines);
const found = (page, documents) => region(page, `${documents.length.toLocaleString('en-US')} documents`).waitFor();
const rangeOf = (page) => new URLSearchParams(page.url().split('?')[1]).get('range')?.split('~').map(Number);
const within = ([from, to]) =>
  lines.filter((it) => Date.parse(it['@timestamp']) >= from && Date.parse(it['@timestamp']) < to);

async function search(page, text) {
  await page.getByRole('textbox', { name: 'Query' }).fill(text);
  await page.keyboard.press('Enter');
}

test('words are searched for and marked, and top values filter', async (t) => {
  const page = await open(t, server, '/_console#/explore');
  await found(page, lines);
  await press(page, 'Show more');
  await eventually(async () => assert.equal(await page.locator('.hit').count(), 100));
  await search(page, 'timed OR origin');
  const matches = lines.filter((it) => /timed|origin/.test(it.message));
  await found(page, matches);
  assert.deepEqual(new Set(await page.locator('mark').allTextContents()), new Set(['timed', 'origin']));
  const errors = matches.filter((it) => it.level === 'error');
  await shows(region(page, 'Fields'), `error${Math.floor((100 * errors.length) / matches.length)}%`);
  await press(page, 'Without level: error');
  await found(
    page,
    matches.filter((it) => it.level !== 'error'),
  );
  await page.locator('.hit summary').nth(1).click();
  await picture(page, 'explore');
  await press(page, 'Only level: warn');
  await page.reload();
  await found(
    page,
    matches.filter((it) => it.level === 'warn'),
  );
  await press(page, 'Open in Requests');
  await press(page, 'Send');
  await shows(region(page, 'Answer'), `"value": ${matches.filter((it) => it.level === 'warn').length},`);
});

test('the histogram narrows the time, by a drag and by keys', async (t) => {
  const page = await open(t, server, '/_console#/explore?index=logs', {
    colorScheme: 'dark',
    timezoneId: 'Asia/Kolkata',
  });
  const plot = page.getByRole('application');
  await shows(region(page, 'Over time'), 'per 15 min');
  const box = await plot.boundingBox();
  await page.mouse.move(box.x + box.width * 0.505, box.y + 40);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * 0.255, box.y + 60, { steps: 3 });
  await picture(page, 'explore-dark');
  await page.mouse.up();
  await page.mouse.move(0, 0);
  assert.deepEqual(rangeOf(page), [Date.UTC(2025, 2, 14, 6), Date.UTC(2025, 2, 14, 12, 15)]);
  await found(page, within(rangeOf(page)));
  await shows(region(page, 'Over time'), 'per 5 min');

  await plot.focus();
  for (const key of ['Home', 'ArrowRight', 'Shift+ArrowRight', 'Shift+ArrowRight']) await page.keyboard.press(key);
  await shows(page.locator('.readout'), 'from 2025-03-14 11:35 to 2025-03-14 11:50');
  await page.keyboard.press('Enter');
  await found(page, within([Date.UTC(2025, 2, 14, 6, 5), Date.UTC(2025, 2, 14, 6, 20)]));
  await page.goBack();
  await page.goBack();
  await found(page, lines);
});

test('documents of every shape are found, timed and marked', async (t) => {
  const properties = {
    at: { type: 'date_nanos' },
    seen: { type: 'date', format: 'dd/MM/yyyy' },
    crew: { type: 'nested' },
  };
  await server.call('PUT /shapes', { mappings: { properties } });
  await server.fill('shapes', [
    {
      at: '2020-01-01T00:00:00.123456789Z',
      seen: '31/12/1902',
      tags: ['dry', ' wet kelp '],
      sold: true,
      crew: [{ name: 'Ann' }],
    },
    {
      at: '2024-01-01T00:00:00Z',
      seen: ['01/01/1999', '01/01/2200'],
      deep: { log: `${'sand '.repeat(3000)}kelp and after` },
      sold: false,
    },
    { tags: 'kelp', nothing: null, none: [] },
  ]);
  const page = await open(t, server, '/_console#/explore?index=shapes&q=kelp');
  await found(page, [0, 1, 2]);
  await shows(
    page.locator('.hit summary'),
    /^2024-01-01 00:00:00.000deep.log …[ a-z]{60}kelp and after.*\n2020-01-01 00:00:00.123tags {2}wet kelp/,
  );
  assert.deepEqual(await page.locator('mark').allTextContents(), ['kelp', 'kelp', 'kelp']);
  await shows(region(page, 'Over time'), 'at per month');
  await page.getByLabel('Time field').selectOption('seen');
  await shows(region(page, 'Over time'), 'seen per 5 years');
  await press(page, 'seen date');
  await press(page, 'Only seen: 31/12/1902');
  await region(page, '1 document').waitFor();
  await press(page, 'sold boolean');
  await press(page, 'Without sold: true');
  await found(page, []);
  await page.goto(`${server.url}/_console#/explore?index=shapes,logs&range=1h`);
  await shows(page.getByLabel('Time field'), '@timestampatseen');
  await page.getByLabel('Time range').selectOption('All time');
  await found(page, [...lines, 0, 1, 2]);
});

test('bad input is explained', async (t) => {
  const page = await open(t, server, '/_console#/explore?index=logs');
  await found(page, lines);
  await search(page, 'sea AND (');
  await shows(page.getByRole('alert'), "Cannot parse 'sea AND ('");
  await search(page, 'albatross');
  await shows(page.locator('main'), 'No document matches');
  const addresses = {
    'index=nothing': 'no such index [nothing]',
    'index=_scripts': 'cannot start with _',
    'index=logs&range=9~1': 'time range',
    'index=logs&filters=[1': 'filters',
  };
  for (const [query, message] of Object.entries(addresses)) {
    await page.goto(`${server.url}/_console#/explore?${query}`);
    await shows(page.getByRole('alert'), message);
  }
});

test('markup in documents and names is shown as typed, and numbers as stored', async (t) => {
  const markup = '<img src=x onerror=alert(1)> <script>alert(2)</script> <em>kelp</em> &amp; <mark>x</mark>';
  const [index, field] = ["a&lt;b'%2f+é$(x)", '<b onmouseover=alert(3)>'];
  await server.fill(
    index,
    [0, 1].map(
      () =>
        `{"note": ${JSON.stringify(markup)}, "${field}": "v", "__proto__": "p", "big": 9007199254740993, "price": 1.10}`,
    ),
  );
  const page = await open(t, server, '/_console#/indices');
  const hasNoMarkup = async () =>
    assert.equal(await page.locator('main :is(img, script, em, [onmouseover])').count(), 0);

  await page.getByRole('link', { name: index, exact: true }).click();
  await shows(region(page, 'Mapping'), field);
  await hasNoMarkup();
  await page.locator('main').getByRole('link', { name: 'Explore' }).click();
  await found(page, [0, 1]);
  await search(page, 'kelp');
  await eventually(async () => assert.deepEqual(await page.locator('mark').allTextContents(), ['kelp', 'kelp']));
  await page.locator('.hit summary').first().click();
  await shows(page.locator('.hit summary'), markup, field, '__proto__ p', 'big 9007199254740993');
  await shows(page.getByRole('group', { name: 'The document' }), markup, '"big": 9007199254740993', '"price": 1.10');
  await press(page, 'note text');
  await press(page, `Only note: ${markup}`);
  await press(page, 'big long');
  await press(page, 'Only big: 9007199254740993');
  await shows(page.getByRole('list', { name: 'Filters' }), markup, 'big: 9007199254740993');
  await page.locator('.results[aria-busy=false]').waitFor();
  await found(page, [0, 1]);
  await hasNoMarkup();
  await picture(page, 'hostile');

  await page.getByRole('link', { name: 'Requests' }).click();
  await send(page, `GET /${encodeURIComponent(index)}/_doc/0`);
  await shows(region(page, 'Answer'), markup, '"big": 9007199254740993', '"price": 1.10');
  await send(page, `GET /_search\n{"${markup}": 1}`);
  await shows(region(page, 'Answer'), '400', markup);
  await hasNoMarkup();
});
