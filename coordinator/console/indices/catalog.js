// Reading the indices, with as much about each as the user may know.

import { api, hasStatus, optional, readPages } from '../lib/api.js';
import { numberOf } from '../lib/format.js';

/**
 * @typedef {object} Index
 * @property {string} name
 * @property {string} health Empty if unknown.
 * @property {boolean} isClosed
 * @property {number | null} documents
 * @property {number | null} size Of every copy, on the volumes.
 * @property {number | null} shards
 * @property {number | null} replicas
 * @property {number | null} created
 * @property {string} tier Empty if unknown.
 * @property {number | null} coldSize
 */
/** @typedef {import('../lib/api.js').Json} Json */

export const BATCH = 5000;
const COLUMNS = 'index,health,status,docs.count,store.size,pri,rep,creation.date';

/** @param {Json} row @returns {Index} */
function indexOf(row) {
  return {
    name: row.index,
    health: row.health ?? '',
    isClosed: row.status === 'close',
    documents: numberOf(row['docs.count']),
    size: numberOf(row['store.size']),
    shards: numberOf(row.pri),
    replicas: numberOf(row.rep),
    created: numberOf(row['creation.date']),
    tier: '',
    coldSize: null,
  };
}

export class Catalog {
  #readSettings = optional();
  #readCold = optional();
  /** Why there are only names, if so. @type {unknown} */
  refusal;

  /**
   * The newest indices, up to `limit`.
   * @param {string} pattern A part of a path, or empty.
   * @param {{withHidden: boolean, limit: number}} options
   * @param {AbortSignal} signal
   */
  async read(pattern, { withHidden, limit }, signal) {
    const scope = `expand_wildcards=${withHidden ? 'all' : 'open,closed'}`;
    /** @type {Index[]} */
    const indices = [];
    if (!this.refusal) {
      try {
        const target = `/_list/indices${pattern}?format=json&bytes=b&sort=desc&size=${BATCH}&h=${COLUMNS}&${scope}`;
        const isWhole = await readPages(target, signal, (page) => indices.push(...page.indices.map(indexOf)) < limit);
        await this.#addTiers(indices, pattern, scope, signal);
        return { indices, isWhole };
      } catch (error) {
        if (!hasStatus(error, 403)) throw error;
        this.refusal = error;
      }
    }
    /** @type {Json[]} */
    const named = (await api(`/_resolve/index${pattern || '/*'}?${scope}`, { signal })).indices;
    return {
      indices: named.map((it) => indexOf({ index: it.name, status: it.attributes.includes('closed') && 'close' })),
      isWhole: true,
    };
  }

  /** @param {Index[]} indices @param {string} pattern @param {string} scope @param {AbortSignal} signal */
  async #addTiers(indices, pattern, scope, signal) {
    // Only the indices that have one of these settings are in the answer.
    const tiered = await this.#readSettings(
      `${pattern || '/_all'}/_settings/index.tier,index.cold_after?flat_settings=true&${scope}`,
      signal,
    );
    if (!tiered) return;
    const cold = Object.keys(tiered).length > 0 ? await this.#readCold(`${pattern}/_cold?${scope}`, signal) : null;
    for (const index of indices) {
      const { 'index.tier': tier = 'hot', 'index.cold_after': after = '-1' } = tiered[index.name]?.settings ?? {};
      index.tier = tier === 'hot' && after !== '-1' ? `cold after ${after}` : tier;
      index.coldSize = cold?.indices[index.name]?.size_in_bytes ?? null;
    }
  }
}
