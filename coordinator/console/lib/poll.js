// Asking again and again without becoming a burden.

import { ApiError, hasStatus } from './api.js';

/** A pause is at least this many times as long as the round before it took. */
const REST_FACTOR = 4;
const LONGEST_PAUSE = 60_000;
const PATIENCE = 60_000;

/**
 * Runs one round at a time until `signal` ends it, and none while the tab is hidden or after a refusal.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<number>} round Gives the least pause after it, in milliseconds.
 * @param {(error: unknown) => void} onError
 * @returns {() => void} Gives up the round or pause under way, and starts the next round.
 */
export function poll(signal, round, onError) {
  let turn = new AbortController();
  (async () => {
    for (let failures = 0; !signal.aborted;) {
      turn = new AbortController();
      const over = AbortSignal.any([signal, turn.signal]);
      await untilVisible(over);
      if (over.aborted) continue;
      const [began, late] = [performance.now(), AbortSignal.timeout(PATIENCE)];
      let pause;
      try {
        pause = await round(AbortSignal.any([over, late]));
        failures = 0;
      } catch (error) {
        if (over.aborted) continue;
        onError(late.aborted ? new ApiError(0, 'The coordinator has not answered for a minute.') : error);
        pause = hasStatus(error, 401, 403) ? Infinity : Math.min(1000 * 2 ** ++failures, 15_000);
      }
      await sleep(Math.max(pause, Math.min(REST_FACTOR * (performance.now() - began), LONGEST_PAUSE)), over);
    }
  })();
  return () => turn.abort();
}

/** Ends early with `signal`. @param {number} millis @param {AbortSignal} signal @returns {Promise<void>} */
function sleep(millis, signal) {
  return new Promise((resolve) => {
    const timer = Number.isFinite(millis) ? setTimeout(wake, millis) : undefined;
    function wake() {
      clearTimeout(timer);
      signal.removeEventListener('abort', wake);
      resolve();
    }
    if (signal.aborted) wake();
    else signal.addEventListener('abort', wake);
  });
}

/** @param {AbortSignal} signal */
async function untilVisible(signal) {
  while (document.hidden && !signal.aborted) {
    const changed = new AbortController();
    document.addEventListener('visibilitychange', () => changed.abort(), { once: true, signal });
    await sleep(Infinity, AbortSignal.any([signal, changed.signal]));
  }
}

/** Runs `action` once the calls have stopped for a moment. @param {AbortSignal} signal @param {() => void} action */
export function debounce(signal, action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || action(), 250);
  };
}
