// The editor: a plain <textarea>, so that undo, selection and screen readers work, over a coloured copy of its text.

import { h, patch } from '../lib/dom.js';
import { coloured, indent } from '../lib/json.js';
import { debounce } from '../lib/poll.js';
import { draft, storeDraft } from './draft.js';
import { blockAt, blocksOf, COMMENT_LINE, isLineDelimited, REQUEST_LINE, textOfRequest } from './parse.js';

const MOST_COLOURED = 30_000;

/** @param {string} line */
function colouredLine(line) {
  const head = REQUEST_LINE.exec(line);
  if (head) return [head[1], h('span', { class: 'method' }, head[2]), head[3], head[4]];
  return COMMENT_LINE.test(line) ? h('span', { class: 'json-comment' }, line) : coloured(line);
}

/** @param {() => void} onSend @param {AbortSignal} signal */
export function editor(onSend, signal) {
  const backdrop = h('div', { class: 'backdrop', 'aria-hidden': true });
  const area = h('textarea', {
    'aria-label': 'Requests',
    spellcheck: 'false',
    autocapitalize: 'off',
    autocomplete: 'off',
    'data-slash': true,
  });
  const storeSoon = debounce(signal, storeDraft);
  addEventListener('pagehide', storeDraft, { signal });
  signal.addEventListener('abort', storeDraft);
  const current = () => blockAt(blocksOf(area.value), area.selectionStart);

  function render() {
    [draft.text, draft.cursor] = [area.value, area.selectionStart];
    const blocks = blocksOf(area.value);
    const active = blockAt(blocks, area.selectionStart);
    const paint = (/** @type {string[]} */ lines) =>
      lines.map((line) => [area.value.length > MOST_COLOURED ? line : colouredLine(line), '\n']);
    const parts = blocks.map((block) => {
      const lines = block.text.split('\n');
      const end = lines.findLastIndex((line) => line.trim() && !COMMENT_LINE.test(line)) + 1;
      return [
        h('div', { class: block === active && block.request ? 'active' : null }, paint(lines.slice(0, end))),
        h('div', null, paint(lines.slice(end))),
      ];
    });
    patch(backdrop, parts);
  }

  /** Replaces the selection in the one way that the browser can undo. @param {string} text */
  function type(text) {
    area.focus();
    document.execCommand('insertText', false, text);
  }

  area.oninput = () => {
    render();
    storeSoon();
  };
  document.addEventListener('selectionchange', () => area.selectionStart !== draft.cursor && render(), { signal });
  // Tab is left alone, so that it leads out.
  area.onkeydown = (event) => {
    if (event.key !== 'Enter' || event.isComposing) return;
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) return onSend();
    const before = area.value.slice(0, area.selectionStart);
    const line = before.slice(before.lastIndexOf('\n') + 1);
    type(`\n${/^ */.exec(line)?.[0]}${/[{[]\s*$/.test(line) ? '  ' : ''}`);
  };

  return {
    element: h('div', { class: 'editor' }, h('div', null, backdrop, area)),
    request: () => current().request,
    /** Shows the draft, after something else has changed it. @param {boolean} takesFocus */
    load(takesFocus) {
      const { text, cursor } = draft;
      area.value = text;
      area.setSelectionRange(cursor, cursor);
      render();
      if (takesFocus) area.focus({ preventScroll: true });
      backdrop.querySelector('.active')?.scrollIntoView({ block: 'nearest' });
    },
    format() {
      const { text, start, request } = current();
      if (!request?.body || isLineDelimited(request)) return;
      const lines = text.split('\n');
      const own = lines.slice(0, lines.findLastIndex((line) => line.trim() && !COMMENT_LINE.test(line)) + 1);
      const comments = own.filter((line) => COMMENT_LINE.test(line));
      area.setSelectionRange(start, start + own.join('\n').length);
      type(textOfRequest({ ...request, body: [...comments, indent(request.body)].join('\n') }));
    },
  };
}
