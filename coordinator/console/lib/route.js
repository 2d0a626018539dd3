// The place in the console is the address's fragment, so links, reloads and the back button work.

/** @typedef {Record<string, string | number | null | undefined>} Params */
/** @typedef {{root: HTMLElement, params: URLSearchParams, signal: AbortSignal}} Visit `signal` ends when it is left. */
/**
 * @typedef {(visit: Visit) => void | ((params: URLSearchParams) => void)} Page
 * May give a way to take new parameters.
 */

/** @param {string} page @param {Params} [params] */
export function link(page, params = {}) {
  const given = Object.entries(params).filter(([, value]) => value !== '' && value !== null && value !== undefined);
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return `#/${page}${query && `?${query}`}`;
}

export function currentPlace() {
  const [, page = '', query = ''] = /^#\/([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { page, params: new URLSearchParams(query) };
}

/**
 * Notes a page's state in the address, with no step for the back button.
 * @param {string} page
 * @param {Params} params
 */
export function remember(page, params) {
  history.replaceState(null, '', link(page, params));
}
