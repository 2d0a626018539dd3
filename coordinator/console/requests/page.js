// Requests: an editor for REST calls, and their answers.

import { exchange } from '../lib/api.js';
import { ask, copy } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { bytes, count } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { coloured, indent } from '../lib/json.js';
import { userName } from '../lib/session.js';
import { badge, button, card, empty, iconButton, notice, problem } from '../lib/widgets.js';
import { curlOf } from './curl.js';
import { openInEditor } from './draft.js';
import { editor } from './editor.js';
import { historyCard, toneOf } from './history.js';
import { browserMethod, isDestructive, payloadOf } from './parse.js';

/** @typedef {import('./parse.js').Request} Request */

/** A browser takes seconds to lay out more. */
const MOST_SHOWN = 1_000_000;

/** @type {import('../lib/route.js').Page} */
export function requestsPage({ root, signal }) {
  const text = editor(() => withRequest(confirmAndSend), signal);
  const history = historyCard((request) => {
    openInEditor(request);
    text.load(true);
  });
  const [outcome, answerTools] = [h('span', { class: 'outcome grow', role: 'status' }), h('span')];
  const answer = h(
    'div',
    { class: 'answer' },
    empty(
      'requests',
      'Nothing has been sent',
      'Put the cursor in a request, and press ',
      h('kbd', null, 'Ctrl'),
      h('kbd', null, 'Enter'),
      '.',
    ),
  );
  const tools = h(
    'span',
    { class: 'actions' },
    button('Indent', text.format, { class: 'button quiet' }),
    button('Copy as curl', () => withRequest(async (request) => copy(curlOf(request, await userName), 'the command')), {
      class: 'button quiet',
    }),
    button([icon('play'), 'Send'], () => withRequest(confirmAndSend), {
      class: 'button primary',
      'aria-keyshortcuts': 'Control+Enter',
    }),
  );
  root.append(
    h('h1', { class: 'unseen' }, 'Requests'),
    card('Request', tools, text.element),
    card('Answer', [outcome, answerTools], answer),
    history.element,
  );
  text.load(false);
  let flight = new AbortController();

  /** @param {unknown} error */
  function fail(error) {
    fill(outcome);
    fill(answerTools);
    fill(answer, problem(error, 'the answer'));
  }

  /** @param {(request: Request) => unknown} use */
  async function withRequest(use) {
    try {
      const request = text.request();
      if (!request)
        throw new Error('A request starts with a line such as GET /_cat/indices. Its body goes on the lines below.');
      await use(request);
    } catch (error) {
      fail(error);
    }
  }

  /** @param {Request} request */
  function confirmAndSend(request) {
    if (!isDestructive(request)) return send(request);
    const body = [
      h('p', null, 'It deletes or closes something:'),
      h('pre', { class: 'code' }, `${request.method} ${request.path}`),
    ];
    // The dialog does not wait for the answer.
    ask({ title: 'Send this request?', body, verb: 'Send' }, () => void send(request).catch(fail));
  }

  /** @param {Request} request */
  async function send(request) {
    const [method, payload] = [browserMethod(request), payloadOf(request)];
    flight.abort();
    const own = new AbortController();
    flight = own;
    const stop = () => {
      own.abort();
      fail(new Error('You stopped waiting. A search ends with that, but a change may still be made.'));
    };
    fill(outcome, 'Waiting…');
    fill(answerTools, button('Stop waiting', stop, { class: 'button quiet' }));
    answer.ariaBusy = 'true';
    try {
      // Leaving the page does not break off a change.
      const began = performance.now();
      const { response, text: received } = await exchange(method, request.path, { ...payload, signal: own.signal });
      const took = `${count(Math.round(performance.now() - began))} ms · ${bytes(new Blob([received]).size)}`;
      const isJson = response.headers.get('content-type')?.includes('json') && received.length <= MOST_SHOWN;
      const [laidOut, warning] = [isJson ? indent(received) : received, response.headers.get('warning')];
      const shown = isJson ? coloured(laidOut) : received.slice(0, MOST_SHOWN);
      fill(
        outcome,
        badge(`${response.status} ${response.statusText}`, toneOf(response.status)),
        h('span', { class: 'muted' }, took),
      );
      fill(
        answerTools,
        iconButton('copy', 'Copy the answer', () => copy(laidOut, 'the answer')),
      );
      fill(
        answer,
        warning && notice('warning', warning),
        received.length > MOST_SHOWN &&
          notice('warning', `These are the first ${count(MOST_SHOWN)} characters. Copying gives them all.`),
        h(
          'pre',
          {
            class: `code ${received.length > MOST_SHOWN ? 'wraps' : ''}`,
            tabindex: 0,
            role: 'group',
            'aria-label': 'Body of the answer',
          },
          shown,
        ),
      );
      await history.add(request, response.status);
    } catch (error) {
      if (!own.signal.aborted) throw error;
    } finally {
      if (flight === own) answer.ariaBusy = 'false';
    }
  }
}
