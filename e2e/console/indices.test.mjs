// Indices, the recycle bin and tasks.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, open, picture, press, region, shows } from './browser.mjs';
import { logLines, loneServer } from './servers.mjs';

const server = await loneServer();
for (const [name, lines] of Object.entries({ 'logs-2': 300, 'logs-10': 40, archive: 120, '.hidden': 1 })) {
  await server.call(`PUT /${name}`, {
    settings: { number_of_replicas: 0, hidden: name === '.hidden' },
    aliases: { [`${name}-alias`]: {} },
  });
  await server.fill(name, logLines(lines));
}
await server.call('PUT /archive/_settings', { 'index.tier': 'cold' });
const namesIn = (page, names) =>
  eventually(async () => assert.deepEqual(await page.getByRole('rowheader').allTextContents(), names));

test('indices are listed, sorted, filtered and described', async (t) => {
  const page = await open(t, server, '/_console#/indices');
  await namesIn(page, ['archive', 'logs-2', 'logs-10']);
  await shows(page.getByRole('row', { name: 'archive' }), /green.*cold [\d.]+ KB in the bucket120/);
  await shows(page.getByRole('row', { name: 'logs-2' }), /hot300[\d.]+ KB/);
  await picture(page, 'indices');
  await press(page, 'Documents');
  await namesIn(page, ['logs-2', 'archive', 'logs-10']);
  // The table is drawn again, and the button keeps the focus.
  await page.keyboard.press('Enter');
  await namesIn(page, ['logs-10', 'archive', 'logs-2']);
  await page.getByLabel('Hidden indices').check();
  await page.getByLabel('Filter indices').fill('hid, *-2');
  await namesIn(page, ['.hidden', 'logs-2']);
  await page.getByRole('link', { name: 'logs-2', exact: true }).click();
  await shows(region(page, 'Mapping'), '@timestampdate', 'level.keywordkeywordignore_above: 256');
  await shows(page.locator('main'), 'Documents300', 'alias logs-2-alias', 'index.number_of_shards1');
  await picture(page, 'index');
});

test('a link to a pattern or an alias offers no deletion', async (t) => {
  const page = await open(t, server, '/_console#/requests');
  for (const name of ['*', '_all', 'logs-2,archive', 'logs-2-alias', 'nothing']) {
    await page.goto(`${server.url}/_console#/index?name=${name}`);
    await shows(page.locator('main'), `/ ${name}`, 'There is no such index');
    assert.equal(await page.getByRole('button', { name: 'Delete' }).count(), 0);
  }
});

test('a deleted index is restored from the bin, or deleted for good', async (t) => {
  for (const name of ['doomed', 'spare-1', 'spare-2']) await server.fill(name, logLines(7));
  const page = await open(t, server, '/_console#/index?name=doomed');
  const dialog = page.getByRole('dialog');
  await press(page, 'Delete…');
  await shows(dialog, 'Delete doomed?', '7 documents');
  assert.equal(await server.status('GET /doomed'), 200);
  await press(dialog, 'Delete');
  await page.waitForURL(/#\/indices$/);
  for (const name of ['spare-1', 'spare-2']) await server.call(`DELETE /${name}`);

  await page.getByRole('link', { name: 'Recycle bin', exact: true }).click();
  await press(page, 'Restore doomed');
  await dialog.getByRole('textbox').fill('archive');
  await page.keyboard.press('Enter');
  await shows(dialog.getByRole('alert'), 'archive');
  await picture(page, 'bin');
  await dialog.getByRole('textbox').fill('saved');
  await page.keyboard.press('Enter');
  await namesIn(page, ['spare-2', 'spare-1']);
  await eventually(async () => assert.equal((await server.call('GET /saved/_count')).count, 7));

  await press(page, 'Delete spare-1 for good');
  await press(dialog, 'Delete for good');
  await namesIn(page, ['spare-2']);
  await press(page, 'Empty the bin…');
  await press(dialog, 'Empty the bin');
  await shows(page.locator('main'), 'The recycle bin is empty');
  assert.deepEqual((await server.call('GET /_recycle_bin')).indices, []);
});

test('a task shows how far it has come, and can be stopped', async (t) => {
  // At this rate, the pause after the first batch outlasts the test.
  const copy = { source: { index: 'logs-2', size: 120 }, dest: { index: 'copy' } };
  const { task } = await server.call('POST /_reindex?wait_for_completion=false&requests_per_second=0.05', copy);
  const page = await open(t, server, '/_console#/tasks');
  await shows(
    page.getByRole('list', { name: 'Tasks' }),
    'reindex from [logs-2] to [copy]',
    '40% 120 of 300',
    'about 1 h 0 min left',
  );
  assert.equal(await page.getByRole('progressbar', { name: 'Reindex' }).getAttribute('aria-valuenow'), '40');
  await picture(page, 'tasks');
  await press(page, 'Stop…');
  await press(page, 'Stop the task');
  await shows(page.locator('main'), 'Nothing is running');
  assert.ok((await server.call(`GET /_tasks/${task}?wait_for_completion=true`)).response.canceled);
});

test('a status of any shape is shown', async (t) => {
  const task = {
    node: 'n',
    start_time_in_millis: 0,
    running_time_in_nanos: 60e9,
    cancellable: false,
    cancelled: false,
  };
  const tasks = [
    { ...task, id: 1, action: 'indices:admin/reshard', status: { phase: 'copying', total: 4000, copied: 1000 } },
    {
      ...task,
      id: 2,
      action: 'new:kind',
      description: '<i>x</i>',
      status: { rows_read: 1234, state: 'idle', more: {}, last: null },
    },
  ];
  const page = await open(t, server, '/_console#/tasks', {
    prepare: (it) => it.route('**/_tasks?*', (route) => route.fulfill({ json: { tasks } })),
  });
  await shows(page.locator('.task').first(), 'Reshardcopying', '25% 1,000 of 4,000', 'about 3 min 0 s left');
  await shows(page.locator('.task').last(), 'new:kind<i>x</i>', 'running for 1 min 0 s · rows read 1,234 · state idle');
  assert.equal(await page.getByRole('progressbar', { name: 'new:kind' }).getAttribute('aria-valuenow'), null);
});
