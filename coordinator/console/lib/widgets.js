// The small parts that pages are made of.

import { hasStatus } from './api.js';
import { h } from './dom.js';
import { icon } from './icons.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./dom.js').Attributes} Attributes */
/** @typedef {import('./icons.js').IconName} IconName */

/** @param {string} title @param {Child} tools Beside the title. @param {Child[]} children */
export function card(title, tools, ...children) {
  return h('section', { class: 'card', 'aria-label': title }, h('header', null, h('h2', null, title), tools), children);
}

/** @param {Child} label @param {() => unknown} onclick @param {Attributes} [attributes] */
export function button(label, onclick, attributes) {
  return h('button', { type: 'button', class: 'button', onclick, ...attributes }, label);
}

/** @param {IconName} name @param {string} label @param {() => unknown} onclick */
export function iconButton(name, label, onclick) {
  return button(icon(name), onclick, { class: 'button quiet square', 'aria-label': label, title: label });
}

/** The box that `/` goes to. @param {string} label @param {string} value @param {() => void} oninput */
export function filterBox(label, value, oninput) {
  const attributes = {
    type: 'search',
    placeholder: label,
    'aria-label': label,
    spellcheck: 'false',
    'data-slash': true,
  };
  return h('input', { ...attributes, value, oninput });
}

/** @param {Child} text @param {string} [tone] */
export function badge(text, tone = '') {
  return h('span', { class: `badge ${tone}` }, text);
}

/** @param {string} status Green, yellow or red. */
export function healthBadge(status) {
  return h('span', { class: `health ${status}` }, status);
}

/** @param {number | null} share From 0 to 1, or null if nobody knows. @param {string} label */
export function progress(share, label, tone = '') {
  const now = share === null ? null : Math.min(100, Math.max(0, share * 100));
  const attributes = {
    role: 'progressbar',
    'aria-label': label,
    'aria-valuenow': now === null ? null : Math.floor(now),
  };
  const done = h('span', { style: now === null ? null : `width: ${now.toFixed(1)}%` });
  return h('span', { class: `bar ${tone} ${now === null ? 'endless' : ''}`, ...attributes }, done);
}

/** @param {string} label @param {Child} value @param {Child} [note] */
export function tile(label, value, note, tone = '') {
  return h(
    'div',
    { class: `tile ${tone}`, key: label },
    h('dt', null, label),
    h('dd', { class: 'figure' }, value),
    h('dd', { class: 'muted' }, note),
  );
}

/**
 * A heading that starts with `#` is of numbers.
 * @param {string} label
 * @param {(string | HTMLElement)[]} headings
 * @param {Child} rows
 */
export function table(label, headings, rows) {
  /** @param {string} text */
  const heading = (text) =>
    h('th', { scope: 'col', class: text.startsWith('#') ? 'number' : null }, text.replace('#', ''));
  const head = h(
    'thead',
    null,
    h(
      'tr',
      null,
      headings.map((it) => (typeof it === 'string' ? heading(it) : it)),
    ),
  );
  return h('div', { class: 'scroller' }, h('table', { 'aria-label': label }, head, h('tbody', null, rows)));
}

/** The heading of a column of buttons. */
export function actionsHeading() {
  return h('th', { scope: 'col' }, h('span', { class: 'unseen' }, 'Actions'));
}

/** @param {Child[]} children */
export function numberCell(...children) {
  return h('td', { class: 'number' }, children);
}

/** @param {IconName} name @param {string} title @param {Child[]} advice */
export function empty(name, title, ...advice) {
  return h('div', { class: 'empty', key: 'empty' }, icon(name), h('strong', null, title), h('p', null, advice));
}

/** What a newcomer sees where indices would be. */
export function noIndices() {
  return empty(
    'indices',
    'No indices yet',
    'Load a file with ',
    h('code', null, 'shoal load FILE.jsonl --index NAME'),
    ', or write a first document under ',
    h('a', { href: '#/requests' }, 'Requests'),
    '.',
  );
}

export function loading() {
  return h('p', { class: 'empty loading', key: 'loading' }, 'Loading…');
}

/** @param {unknown} error */
export function messageOf(error) {
  if (hasStatus(error, 401)) return 'Your login is no longer accepted. Reload the page to log in again.';
  return error instanceof Error ? error.message : String(error);
}

/** A refusal is no fault, so it looks calm, and names the privilege. @param {unknown} error @param {string} subject */
export function problem(error, subject) {
  if (hasStatus(error, 403)) {
    const action = /\[([a-z]+:[^\]]+)\]/.exec(messageOf(error))?.[1];
    const why = action ? ['That needs the privilege ', h('code', null, action), '.'] : messageOf(error);
    return notice('lock', `Your roles do not let you see ${subject}. `, why);
  }
  return h(
    'p',
    { class: 'notice red', role: 'alert', key: 'problem' },
    icon('warning'),
    h('span', null, messageOf(error)),
  );
}

/** @param {IconName} name @param {Child[]} children */
export function notice(name, ...children) {
  return h(
    'p',
    { class: `notice ${name === 'warning' ? 'yellow' : ''}`, key: name },
    icon(name),
    h('span', null, children),
  );
}
