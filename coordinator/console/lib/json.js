// JSON as it was written: a double cannot hold every integer that a document can.

import { h } from './dom.js';

/** @typedef {import('./api.js').Json} Json */

/** The part of JSON that TypeScript's library does not describe. @type {any} */
const Exact = JSON;
/** A string, a comment, punctuation, space, or a word. A string that is not closed ends with its line. */
const TOKEN = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|\/\/.*|\/\*[^]*?(?:\*\/|$)|[{}[\],:]|\s+|[^\s"{}[\],:]+/g;
/** Past this many characters, colours would cost more than they help. */
const MOST_COLOURED = 150_000;

/**
 * Parses, keeping the digits of each number that would not print as it was written.
 * @param {string} text
 * @returns {Json}
 */
export function parseExact(text) {
  /** @param {string} _ @param {unknown} value @param {{source: string}} context */
  const keep = (_, value, { source }) =>
    typeof value === 'number' && String(value) !== source ? Exact.rawJSON(source) : value;
  return Exact.parse(text, keep);
}

/** Whether a value of {@link parseExact} has members. @param {Json} value */
export function isContainer(value) {
  return typeof value === 'object' && value !== null && !Exact.isRawJSON(value);
}

/** A string as it is, and anything else as JSON. @param {Json} value @returns {string} */
export function textOf(value) {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Lays JSON out, and changes nothing but the space between its tokens. @param {string} text */
export function indent(text) {
  let [out, depth, previous] = ['', 0, ''];
  const newLine = () => `\n${'  '.repeat(Math.min(Math.max(depth, 0), 40))}`;
  for (const [token] of text.matchAll(TOKEN)) {
    if (!token.trim()) continue;
    const [closes, opened] = [token === '}' || token === ']', previous === '{' || previous === '['];
    if (closes) depth--;
    if (closes !== opened || previous === ',' || previous.startsWith('//')) out += newLine();
    out += token === ':' ? ': ' : token;
    if (token === '{' || token === '[') depth++;
    previous = token;
  }
  return out;
}

/** The text, with its keys, strings and numbers in spans. @param {string} text @returns {import('./dom.js').Child} */
export function coloured(text) {
  if (text.length > MOST_COLOURED) return text;
  const tokens = text.match(TOKEN) ?? [];
  /** @type {(Node | string)[]} */
  const pieces = [];
  let plain = '';
  tokens.forEach((token, at) => {
    const kind = kindOf(token, tokens[at + 1]?.trim() || tokens[at + 2]);
    if (kind) pieces.push(plain, h('span', { class: `json-${kind}` }, token));
    plain = kind ? '' : plain + token;
  });
  return [pieces, plain];
}

/** @param {string} token @param {string | undefined} next */
function kindOf(token, next) {
  if (token.startsWith('"')) return next === ':' ? 'key' : 'string';
  if (/^\/[/*]/.test(token)) return 'comment';
  return /^(-?\d|true$|false$|null$)/.test(token) ? 'literal' : '';
}

/** @param {Json} value @param {string} label */
export function jsonBlock(value, label) {
  const attributes = { class: 'code', tabindex: 0, role: 'group', 'aria-label': label };
  return h('pre', attributes, coloured(JSON.stringify(value, null, 2)));
}
