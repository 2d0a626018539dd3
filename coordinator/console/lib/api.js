// Calls to the REST API. The browser adds the credentials that it was given for the page.

/** @typedef {any} Json What the server answers. */
/** @typedef {{method?: string, body?: Json, signal?: AbortSignal, parse?: (text: string) => Json}} Options */

/** Where the API is, with a proxy's prefix, and without a password that was typed into the address bar. */
export const ROOT = Object.assign(new URL('../..', import.meta.url), { username: '', password: '' }).href;

export class ApiError extends Error {
  /** @param {number} status 0 if nothing answered. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error @param {number[]} statuses */
export function hasStatus(error, ...statuses) {
  return error instanceof ApiError && statuses.includes(error.status);
}

/**
 * A template whose values are percent-encoded.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** The address of a path. It is always under {@link ROOT}. @param {string} target */
export function urlOf(target) {
  const url = new URL(ROOT + target.replace(/^\/+/, '').replaceAll('#', '%23').replaceAll('\\', '%5C'));
  if (/(^|\/)(\.|%2e){1,2}(\/|$)/i.test(target.split('?')[0]) || !url.href.startsWith(ROOT)) {
    throw new Error('A browser cannot send a path that has . or .. as a part.');
  }
  return url;
}

/**
 * Any answer is a result, whatever its status.
 * @param {string} method
 * @param {string} target
 * @param {{body?: string, type?: string, signal?: AbortSignal}} options
 */
export async function exchange(method, target, { body, type = 'application/json', signal }) {
  const url = urlOf(target);
  try {
    const headers = body ? { 'content-type': type } : undefined;
    const response = await fetch(url, { method, body: body || undefined, headers, signal, cache: 'no-store' });
    return { response, text: await response.text() };
  } catch {
    signal?.throwIfAborted();
    throw new ApiError(0, 'The coordinator does not answer.');
  }
}

/** @param {string} target @param {Options} [options] @returns {Promise<Json>} */
export async function api(target, { body, method = body ? 'POST' : 'GET', signal, parse = JSON.parse } = {}) {
  const { response, text } = await exchange(method, target, { body: body && JSON.stringify(body), signal });
  if (response.ok) return parse(text);
  let reason = `The answer was ${response.status} ${response.statusText}`;
  try {
    reason = reasonOf(JSON.parse(text).error) ?? reason;
  } catch {
    // A proxy's own error page says no more than its status.
  }
  throw new ApiError(response.status, reason);
}

/** The innermost cause says the most. @param {Json} error @returns {string | undefined} */
export function reasonOf(error) {
  if (!error || typeof error === 'string') return error;
  // Its reason is the one word "closed".
  if (error.type === 'index_closed_exception') return `The index [${error.index}] is closed.`;
  return reasonOf(error.caused_by) ?? error.root_cause?.[0]?.reason ?? error.reason;
}

/**
 * A way to ask for what a page can do without. It gives `null` for a failure, and does not ask again after a refusal,
 * since each is a line in the audit log.
 */
export function optional() {
  let isRefused = false;
  /** @param {string} target @param {AbortSignal} signal @returns {Promise<Json>} */
  return async (target, signal) => {
    try {
      return isRefused ? null : await api(target, { signal });
    } catch (error) {
      signal.throwIfAborted();
      isRefused = hasStatus(error, 401, 403);
      return null;
    }
  };
}

/**
 * Reads a `_list` table, until `take` says that it has enough.
 * @param {string} target
 * @param {AbortSignal} signal
 * @param {(page: Json) => boolean} take
 * @returns {Promise<boolean>} Whether that was all of it.
 */
export async function readPages(target, signal, take) {
  for (let from = ''; ;) {
    const page = await api(target + from, { signal });
    const wantsMore = take(page);
    if (!page.next_token || !wantsMore) return !page.next_token;
    from = path`&next_token=${page.next_token}`;
  }
}

/**
 * What was typed into a filter, as a part of a path. A word without `*` may be anywhere in a name.
 * @param {string} text
 */
export function patternPath(text) {
  const words = text.split(/[\s,]+/).filter(Boolean);
  // A path's first part that starts with _ would name an API. No index starts so.
  const patterns = words.map((word) => (word.includes('*') && !word.startsWith('_') ? word : `*${word}*`));
  return patterns.length > 0 ? path`/${patterns.join(',')}` : '';
}
