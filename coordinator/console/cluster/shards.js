// Reading where the copies of the shards are, and how their recoveries are doing.

import { api, patternPath, readPages } from '../lib/api.js';

/**
 * @typedef {object} Copy
 * @property {string} index
 * @property {number} ordinal Of its index, among those that were read.
 * @property {number} shard
 * @property {boolean} isPrimary
 * @property {'started' | 'leaving' | 'recovering' | 'unassigned'} state
 * @property {string} node Its id, or empty.
 * @property {string} nodeName
 * @property {string} cause Why it is or was unassigned.
 * @property {Copy[]} siblings Every copy of its shard, this one too.
 * @property {Copy} [source] The copy that it is to replace.
 */
/**
 * @typedef {object} Recovery
 * @property {string} index
 * @property {number} shard
 * @property {string} from
 * @property {string} to
 * @property {string} stage
 * @property {number | null} share
 * @property {number} bytes
 * @property {number} millis
 */

/** More would not fit a tab's memory. A filter reaches the rest. */
export const MOST_COPIES = 250_000;
/** @type {Record<string, Copy['state']>} */
const STATES = { STARTED: 'started', RELOCATING: 'leaving', INITIALIZING: 'recovering', UNASSIGNED: 'unassigned' };
/** The `node` of a copy that moves is `NAME -> HOST ID NAME`. */
const MOVE = /^(.*?) -> \S+ (\S+) (.*)$/s;

/** No column here is one that the data nodes must be asked for. @param {string} filter @param {AbortSignal} signal */
export async function readCopies(filter, signal) {
  /** @type {Copy[]} */
  const copies = [];
  const target = `/_list/shards${patternPath(filter)}?format=json&local=true&size=20000&h=i,s,p,st,id,n,ur`;
  const isWhole = await readPages(target, signal, (page) => {
    for (const row of page.shards) add(copies, row);
    return copies.length < MOST_COPIES;
  });
  return { copies, isWhole };
}

/** The copies of a shard come one after another. @param {Copy[]} copies @param {import('../lib/api.js').Json} row */
function add(copies, row) {
  const [last, shard] = [copies.at(-1), Number(row.s)];
  const siblings = last && last.index === row.i && last.shard === shard ? last.siblings : [];
  const move = row.st === 'RELOCATING' ? MOVE.exec(row.n) : null;
  /** @type {Copy} */
  const copy = {
    index: row.i,
    ordinal: last ? last.ordinal + Number(last.index !== row.i) : 0,
    shard,
    isPrimary: row.p === 'p',
    state: STATES[row.st],
    node: row.id ?? '',
    nodeName: move?.[1] ?? row.n ?? '',
    cause: row.ur ?? '',
    siblings,
  };
  /** @type {Copy[]} */
  const found = move
    ? [copy, { ...copy, state: 'recovering', node: move[2], nodeName: move[3], source: copy }]
    : [copy];
  siblings.push(...found);
  copies.push(...found);
}

/** What has become of a copy in a later reading. @param {Copy} old @param {Copy[]} copies */
export function successorOf(old, copies) {
  const siblings = copies.find((it) => it.shard === old.shard && it.index === old.index)?.siblings ?? [];
  const alike = siblings.filter((it) => it.isPrimary === old.isPrimary);
  const isNew = (/** @type {Copy} */ copy) => !old.siblings.some((it) => it.node === copy.node);
  return siblings.find((it) => it.node === old.node) ?? alike.find(isNew) ?? alike.at(0) ?? null;
}

/** @param {Copy} copy */
export function describe(copy) {
  const where = {
    started: `on ${copy.nodeName}`,
    leaving: `moving away from ${copy.nodeName}`,
    recovering: `recovering on ${copy.nodeName}`,
    unassigned: 'unassigned',
  };
  return `${copy.index}, shard ${copy.shard}, ${copy.isPrimary ? 'primary' : 'replica'}, ${where[copy.state]}`;
}

/** @param {{index: string, shard: number}} of @param {string} nodeName */
export function recoveryKey({ index, shard }, nodeName) {
  return `${index}/${shard}/${nodeName}`;
}

/** @param {string} filter @param {AbortSignal} signal @returns {Promise<Map<string, Recovery>>} */
export async function readRecoveries(filter, signal) {
  const columns =
    'index,shard,type,stage,source_node,target_node,bytes,bytes_recovered,translog_ops,translog_ops_recovered,time';
  const query = `format=json&active_only=true&expand_wildcards=all&bytes=b&time=ms&h=${columns}`;
  const recoveries = new Map();
  for (const row of await api(`/_cat/recovery${patternPath(filter)}?${query}`, { signal })) {
    const replays = row.stage === 'translog';
    const [done, total] = (
      replays ? [row.translog_ops_recovered, row.translog_ops] : [row.bytes_recovered, row.bytes]
    ).map(Number);
    const recovery = {
      index: row.index,
      shard: Number(row.shard),
      from: row.type === 'peer' ? row.source_node : row.type.replace('_', ' '),
      to: row.target_node,
      stage: replays ? 'replaying writes' : row.stage === 'index' ? 'copying files' : 'starting',
      share: total > 0 ? Math.min(1, done / total) : null,
      bytes: Number(row.bytes),
      millis: Number(row.time),
    };
    recoveries.set(recoveryKey(recovery, recovery.to), recovery);
  }
  return recoveries;
}
