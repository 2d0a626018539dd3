// The editor, its history, and copying as curl.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { copyAsCurl, open, picture, press, region, send, shows } from './browser.mjs';
import { loneServer } from './servers.mjs';

const server = await loneServer();
const editorOf = (page) => page.getByRole('textbox', { name: 'Requests' });

test('the request at the cursor is sent, and the history brings it back', async (t) => {
  const page = await open(t, server, '/_console#/requests');
  const answer = region(page, 'Answer');
  await editorOf(page).evaluate((area) =>
    area.setSelectionRange(...Array(2).fill(area.value.indexOf('Write a document'))),
  );
  await press(page, 'Send');
  await shows(answer, '201 Created');
  await editorOf(page).press('Control+End');
  await page.keyboard.press('Control+Enter');
  await shows(answer, '200 OK', 'The tide turns at noon');
  await picture(page, 'requests');

  await send(page, 'post _bulk?refresh\n{"index": {"_index": "notes"}}\n# A comment.\n{"text": "ebb"}');
  await shows(answer, '"errors": false');
  await shows(region(page, 'History'), /_bulk.*notes\/_search.*notes\/_doc/);
  await page.reload();
  await region(page, 'History').getByRole('button', { name: 'GET /notes/_search' }).click();
  await press(page, 'Indent');
  assert.match(
    await editorOf(page).inputValue(),
    /"ebb"}\n\nGET \/notes\/_search\n{\n {2}"query": {\n {4}"match": {\n {6}"text": "tide"\n {4}}\n {2}}\n}\n$/,
  );
  await page.keyboard.press('Control+Enter');
  await shows(answer, 'The tide turns at noon');
});

test('a GET never becomes a write, and a deletion asks first', async (t) => {
  await server.fill('kept', [{ n: 1 }]);
  const page = await open(t, server, '/_console#/requests');
  const answer = region(page, 'Answer');
  await send(page, 'hello');
  await shows(answer, 'A request starts with a line');
  await send(page, 'GET /kept/_doc/_search\n{"n": 2}');
  await shows(answer, 'cannot send a body with GET');
  await send(page, `GET ${server.url}/kept`);
  await shows(answer, 'Give a path');
  await send(page, 'DELETE /kept');
  await shows(page.getByRole('dialog'), 'DELETE /kept');
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  assert.equal((await server.call('GET /kept/_count')).count, 1);
  await page.keyboard.press('Control+Enter');
  await press(page.getByRole('dialog'), 'Send');
  await shows(answer, '"acknowledged": true');
  assert.equal(await server.status('GET /kept'), 404);
});

test('a shell runs the copied command as the request that it was', async (t) => {
  const page = await open(t, server, '/_console#/requests');
  const document = { text: `it's $(echo a) \`echo b\` $HOME \\ "; echo c; ' !! é` };
  await editorOf(page).fill(`PUT /quoted/_doc/it's$(x)[1]?refresh&routing={a}\n${JSON.stringify(document, null, 2)}`);
  const printed = execFileSync('sh', ['-c', await copyAsCurl(page)], {
    env: { PATH: process.env.PATH },
    stdio: 'pipe',
  });
  assert.equal(JSON.parse(printed).result, 'created');
  const [hit] = (await server.call('GET /quoted/_search')).hits.hits;
  assert.deepEqual([hit._id, hit._routing, hit._source], ["it's$(x)[1]", '{a}', document]);
});

test('the browser stores no secret', async (t) => {
  const page = await open(t, server, '/_console#/requests');
  const requests = [
    'PUT /_plugins/_security/api/internalusers/ann\n{"pasword": "hunter2"}',
    'POST /a/_count\n{"source": {"remote": {"username": "u", "password": "hunter2"',
    'POST /b/_count\n{"host": "https://u:hunter2@old.example"}',
    'POST /c/_count\n{"headers": {"X-Own": "hunter2"}}',
    'POST /d/_count\n{"settings": {"secret_key": "hunter2", "sessionToken": "hunter2"}}',
    'POST /e/_count\n{"connection": "host=db password=hunter2"}',
    'GET /f/_count?source=%7B%22api_key%22%3A%22hunter2%22%7D',
    '# password: hunter2\nPOST /_analyze\n{"tokenizer": "standard", "text": "passed"}',
  ];
  for (const request of requests) {
    await send(page, request);
    await shows(region(page, 'History'), /\/[^?\n]+/.exec(request)[0]);
  }
  await editorOf(page).fill(requests.toReversed().join('\n'));
  await page.reload();
  const stored = await page.evaluate(() => [localStorage, sessionStorage].map((it) => JSON.stringify({ ...it })));
  for (const text of stored)
    assert.ok(!text.includes('hunter2') && text.includes('tokenizer') && text.includes('/f/_count'), text);
  await press(page, 'Clear…');
  await press(page, 'Clear');
  await shows(region(page, 'History'), 'What you send is listed here');
});
