// What the browser keeps between visits. Storage may be full or switched off, and the console then does without.

import { ROOT } from './api.js';

/** Clusters behind one proxy share an origin. @param {string} name */
const keyOf = (name) => `shoal ${new URL(ROOT).pathname} ${name}`;

/** @param {string} name @param {'localStorage' | 'sessionStorage'} [where] @returns {unknown} */
export function load(name, where = 'localStorage') {
  try {
    return JSON.parse(window[where].getItem(keyOf(name)) ?? 'null');
  } catch {
    return null;
  }
}

/** @param {string} name @param {unknown} value @param {'localStorage' | 'sessionStorage'} [where] */
export function save(name, value, where = 'localStorage') {
  try {
    window[where].setItem(keyOf(name), JSON.stringify(value));
  } catch {
    // See above.
  }
}
