// Light or dark: the system's choice, until the user makes another.

import { load, save } from './store.js';

const system = matchMedia('(prefers-color-scheme: dark)');
const changes = new EventTarget();
let chosen = load('theme');

export function isDark() {
  return chosen === 'dark' || (chosen !== 'light' && system.matches);
}

function apply() {
  document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
  changes.dispatchEvent(new Event('change'));
}

/** Switching to what the system has goes back to following it. */
export function toggleTheme() {
  const wantsDark = !isDark();
  chosen = wantsDark === system.matches ? null : wantsDark ? 'dark' : 'light';
  save('theme', chosen);
  apply();
}

/** @param {() => void} listener @param {AbortSignal} [signal] */
export function onTheme(listener, signal) {
  changes.addEventListener('change', listener, { signal });
}

system.addEventListener('change', apply);
apply();
