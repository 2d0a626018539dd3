// What every page knows: who the user is, and how the cluster is.

import { api } from './api.js';
import { poll } from './poll.js';

/** @typedef {{health?: import('./api.js').Json, error?: unknown}} Reading The last health stays beside an error. */

/** Empty when authentication is off. @type {Promise<string>} */
export const userName = api('/_plugins/_security/authinfo').then(
  (who) => who.user_name,
  () => '',
);

const changes = new EventTarget();
/** @type {Reading} */
let reading = {};

/** @param {Reading} next */
function publish(next) {
  reading = next;
  changes.dispatchEvent(new Event('change'));
}

/**
 * Calls `listener` now, and after each reading.
 * @param {(reading: Reading) => void} listener
 * @param {AbortSignal} [signal]
 */
export function onHealth(listener, signal) {
  changes.addEventListener('change', () => listener(reading), { signal });
  listener(reading);
}

poll(
  new AbortController().signal,
  async (signal) => {
    // `local` answers when there is no master, which is when it matters most.
    publish({ health: await api('/_cluster/health?local=true', { signal }) });
    return 2000;
  },
  (error) => publish({ health: reading.health, error }),
);
