// The documents that match, with the matching words marked.

import { copy } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { instant } from '../lib/format.js';
import { isContainer, jsonBlock, textOf } from '../lib/json.js';
import { button } from '../lib/widgets.js';

/** @typedef {import('../lib/api.js').Json} Json */
/** @typedef {import('../lib/dom.js').Child} Child */

/** What the server puts on both sides of a match. It is not markup, and no document can know it. */
const MARK = `\u{e000}${crypto.getRandomValues(new Uint32Array(2)).join('')}\u{e001}`;
const [MOST_FIELDS, MOST_CHARACTERS, LEAD] = [30, 280, 60];

/** Whole values, so that each can be told by its text. */
export const HIGHLIGHT = {
  fields: { '*': {} },
  number_of_fragments: 0,
  pre_tags: [MARK],
  post_tags: [MARK],
  max_analyzer_offset: 100_000,
};

/** Each value of a document with its dotted name. @param {Json} value @returns {[string, Json][]} */
export function leavesOf(value, name = '') {
  if (!isContainer(value)) return name ? [[name, value]] : [];
  if (Array.isArray(value)) return value.flatMap((item) => leavesOf(item, name));
  return Object.entries(value).flatMap(([key, member]) => leavesOf(member, name ? `${name}.${key}` : key));
}

/** A value in pieces, every second of which is a match. @param {Json} hit @param {string} name @param {string} text */
function piecesOf(hit, name, text) {
  for (const [field, passages] of Object.entries(hit.highlight ?? {})) {
    if (field !== name && !field.startsWith(`${name}.`)) continue;
    for (const passage of /** @type {string[]} */ (passages)) {
      const pieces = passage.split(MARK);
      const plain = pieces.join('');
      // The highlighter trims a value, and stops reading a long one.
      const at = text.length - text.trimStart().length - (plain.length - plain.trimStart().length);
      if (at < 0 || !text.startsWith(plain, at) || (text.trim() !== plain.trim() && plain.length < 10_000)) continue;
      pieces[0] = text.slice(0, at) + pieces[0];
      pieces[pieces.length - 1] += text.slice(at + plain.length);
      return pieces;
    }
  }
  return [text];
}

/** The part of a long value from just before its first match. @param {string[]} pieces */
function excerpt(pieces) {
  const isLate = pieces.length > 1 && pieces[0].length > LEAD && pieces.join('').length > MOST_CHARACTERS;
  let room = MOST_CHARACTERS;
  return (isLate ? pieces.with(0, `…${pieces[0].slice(-LEAD)}`) : pieces).flatMap((piece) => {
    const left = room;
    room -= piece.length;
    return left < 0 ? [] : [room < 0 ? `${piece.slice(0, left)}…` : piece];
  });
}

/** @param {string[]} pieces */
function marked(pieces) {
  // <bdi> keeps a value's direction marks from reordering its neighbours.
  return h(
    'bdi',
    null,
    pieces.map((piece, at) => (at % 2 === 1 ? h('mark', null, piece) : piece)),
  );
}

/** @param {Json} hit @param {string | undefined} timeField */
export function hitRow(hit, timeField) {
  const values = leavesOf(hit._source).map(([name, value]) => ({ name, pieces: piecesOf(hit, name, textOf(value)) }));
  const time = timeField && hit.fields?.[timeField]?.[0];
  const brief = values
    .filter(({ name }) => !time || name !== timeField)
    .sort((a, b) => Number(b.pieces.length > 1) - Number(a.pieces.length > 1))
    .slice(0, MOST_FIELDS)
    .map(({ name, pieces }) => [
      h('span', { class: 'pair' }, h('span', { class: 'name' }, name), ' ', marked(excerpt(pieces))),
      ' ',
    ]);
  const summary = h(
    'summary',
    null,
    time && h('time', null, instant(Number(time), 23)),
    h('span', { class: 'brief' }, brief.length > 0 ? brief : hit._id),
  );
  const ontoggle = () => details.childElementCount === 1 && details.append(whole(hit, values));
  /** @type {HTMLDetailsElement} */
  const details = h('details', { class: 'hit', ontoggle }, summary);
  return h('li', null, details);
}

/** @param {Json} hit @param {{name: string, pieces: string[]}[]} values */
function whole(hit, values) {
  const all = [{ name: '_index', pieces: [hit._index] }, { name: '_id', pieces: [hit._id] }, ...values.slice(0, 1000)];
  const rows = all.map(({ name, pieces }) => [h('dt', null, name), h('dd', null, marked(pieces))]);
  const source = hit._source ?? {};
  const json = h(
    'div',
    { class: 'source' },
    jsonBlock(source, 'The document'),
    button('Copy', () => copy(JSON.stringify(source, null, 2), 'the document')),
  );
  return h('div', { class: 'whole' }, h('dl', null, rows), json);
}
