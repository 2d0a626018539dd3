// The servers that the browser is pointed at.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { after } from 'node:test';
import { fileURLToPath } from 'node:url';

const cleanups = [];
after(async () => {
  for (const cleanup of cleanups.toReversed()) await cleanup();
});

/** Starts a program that prints its address once it serves. It is stopped when the file's tests are over. */
async function start(program, argumentsIn, env, password) {
  const dir = await mkdtemp(join(tmpdir(), 'shoal-console-'));
  const child = spawn(program, argumentsIn(dir), {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const ended = once(child, 'exit');
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  cleanups.push(async () => {
    child.kill();
    await ended;
    await rm(dir, { recursive: true });
  });
  for await (const line of createInterface(child.stdout)) {
    const url = /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.[0];
    if (url) return client(url, password);
  }
  throw new Error(`${program} did not start: ${log}`);
}

function client(url, password) {
  const login = password ? { authorization: `Basic ${btoa(`admin:${password}`)}` } : {};
  const send = (line, body) => {
    const [method, path] = line.split(' ');
    const text = typeof body === 'object' ? JSON.stringify(body) : body;
    return fetch(url + path, { method, body: text, headers: { 'content-type': 'application/json', ...login } });
  };
  const call = async (line, body) => {
    const response = await send(line, body);
    const text = await response.text();
    assert.ok(response.ok, `${line}: ${text}`);
    return JSON.parse(text);
  };
  return {
    url,
    call,
    status: async (line) => (await send(line)).status,
    async fill(index, documents) {
      const body = documents
        .map((it, id) => `{"index":{"_id":"${id}"}}\n${typeof it === 'string' ? it : JSON.stringify(it)}\n`)
        .join('');
      assert.equal((await call(`POST /${encodeURIComponent(index)}/_bulk?refresh=true`, body)).errors, false);
    },
  };
}

export function loneServer(password) {
  const flags = (dir) => [
    '--data',
    dir,
    '--http',
    '127.0.0.1:0',
    '--name',
    'lone',
    '-E',
    'cluster.routing.allocation.disk.threshold_enabled=false',
    '-E',
    `cold.url=file://${dir}`,
  ];
  return start(process.env.SHOAL, flags, password && { SHOAL_ADMIN_PASSWORD: password }, password);
}

export function cluster() {
  return start(fileURLToPath(new URL('../../deploy/local-cluster', import.meta.url)), (dir) => [dir], {
    PORT: '19200',
    DATA_NODES: '3',
  });
}

/** A reverse proxy that has the server under a prefix, and nothing anywhere else. */
export async function proxy(server, prefix) {
  const front = createServer((incoming, outgoing) => {
    if (!incoming.url.startsWith(`${prefix}/`)) return outgoing.writeHead(404).end();
    const onward = request(
      server.url + incoming.url.slice(prefix.length),
      { method: incoming.method, headers: incoming.headers },
      (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => front.close().closeAllConnections());
  return { url: `http://127.0.0.1:${front.address().port}${prefix}` };
}

/** A day of a web server's log, with a burst of errors in the afternoon. The same every time. */
export function logLines(lines) {
  const paths = ['/api/search', '/api/cart', '/api/checkout', '/static/app.js', '/api/search', '/login'];
  return Array.from({ length: lines }, (_, n) => {
    const share = n / lines;
    const fails = n % 20 === 0 || (share > 0.6 && share < 0.7 && n % 2 === 0);
    return {
      '@timestamp': new Date(
        Date.UTC(2025, 2, 14) + 86_400_000 * (share + Math.sin(share * 2 * Math.PI) / 9),
      ).toISOString(),
      level: fails ? 'error' : n % 7 === 0 ? 'warn' : 'info',
      host: `web-${1 + ((n * n) % 7)}`,
      path: paths[n % paths.length],
      millis: 3 + ((n * 7919) % 400),
      message: fails
        ? 'upstream timed out while reading the response header'
        : `served the request from the ${n % 3 ? 'cache' : 'origin'}`,
    };
  });
}
