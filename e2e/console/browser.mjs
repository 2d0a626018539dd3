// Chromium, and pages that fail their test if they throw, break the content security policy or reach elsewhere.

import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { after } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

const { chromium } = createRequire(import.meta.url)('playwright-core');
/** Only a test that has failed waits this long. Somebody who is editing the files wants to know sooner. */
const PATIENCE = process.env.SHOAL_TEST_FROM_DISK ? 15_000 : 120_000;
const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];
const TYPES = { js: 'text/javascript', css: 'text/css', svg: 'image/svg+xml' };

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: QUIET, timeout: PATIENCE });
after(() => browser.close());

/** A page with a storage of its own, at `path` of the server. `prepare` runs before it is loaded. */
export async function open(test, server, path, { prepare, ...options } = {}) {
  const defaults = {
    viewport: { width: 1360, height: 860 },
    timezoneId: 'UTC',
    permissions: ['clipboard-read', 'clipboard-write'],
  };
  const context = await browser.newContext({ ...defaults, ...options });
  context.setDefaultTimeout(PATIENCE);
  const [page, faults] = [await context.newPage(), []];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('dialog', (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
  page.on(
    'request',
    (request) => request.url().startsWith(server.url) || faults.push(`a request for ${request.url()}`),
  );
  page.on(
    'console',
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  if (process.env.SHOAL_TEST_FROM_DISK) {
    await page.route(/\/_console\/.+\.\w+$/, async (route) => {
      const name = route.request().url().split('/_console/')[1];
      await route.fulfill({
        body: await readFile(new URL(`../../coordinator/console/${name}`, import.meta.url)),
        contentType: TYPES[name.split('.').at(-1)],
      });
    });
  }
  await prepare?.(page);
  await page.goto(server.url + path);
  return Object.assign(page, { faults });
}

/** Tries `check` until it no longer throws. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Waits until an element's text has each of these strings or patterns. */
export function shows(locator, ...parts) {
  return eventually(async () => {
    const text = (await locator.allTextContents()).join('\n');
    for (const part of parts)
      assert.ok(
        part instanceof RegExp ? part.test(text) : text.includes(part),
        `${part} is not in: ${text.slice(0, 2000)}`,
      );
  });
}

export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const press = (within, name) => within.getByRole('button', { name, exact: true }).click();

/** Presses the button, and gives what it has put on the clipboard. */
export async function copyAsCurl(page) {
  await page.evaluate(() => navigator.clipboard.writeText(''));
  await press(page, 'Copy as curl');
  return eventually(
    async () => (await page.evaluate(() => navigator.clipboard.readText())) || assert.fail('nothing was copied'),
  );
}

/** Puts text in the editor, and sends the request at its end. */
export async function send(page, text) {
  await page.getByRole('textbox', { name: 'Requests' }).fill(text);
  await page.keyboard.press('Control+Enter');
}

export async function picture(page, name) {
  if (process.env.SHOAL_TEST_SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SHOAL_TEST_SCREENSHOTS, `${name}.png`), animations: 'disabled' });
}
