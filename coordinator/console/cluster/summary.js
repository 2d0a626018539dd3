// The cluster's health, in a row of figures.

import { h } from '../lib/dom.js';
import { count, duration, plural } from '../lib/format.js';
import { notice, problem, tile } from '../lib/widgets.js';

/** @type {Record<string, string>} */
const MEANINGS = {
  green: 'Every copy has started',
  yellow: 'Some replicas are missing',
  red: 'Some data is out of reach',
};

/** @param {import('../lib/session.js').Reading} reading */
export function summary({ health, error }) {
  const trouble = error !== undefined && problem(error, 'the cluster’s health');
  if (!health) return trouble;
  const {
    status,
    unassigned_shards: unassigned,
    delayed_unassigned_shards: delayed,
    number_of_pending_tasks: pending,
  } = health;
  const moving = health.initializing_shards + health.relocating_shards;
  const waited = duration(health.task_max_waiting_in_queue_millis);
  return [
    trouble,
    health.discovered_cluster_manager === false &&
      notice('warning', 'This coordinator has no master. What follows is the last state that it knew.'),
    h(
      'dl',
      { class: `tiles ${trouble ? 'stale' : ''}` },
      tile('Health', h('span', { class: `health ${status}` }, status), MEANINGS[status], `lead ${status}`),
      tile('Nodes', count(health.number_of_nodes), `${count(health.number_of_data_nodes)} with data`),
      tile('Started copies', count(health.active_shards), plural(health.active_primary_shards, 'primary', 'primaries')),
      tile('Recovering', count(moving), `${count(health.relocating_shards)} moving between nodes`),
      tile(
        'Unassigned',
        count(unassigned),
        delayed > 0
          ? `${count(delayed)} waiting for their node`
          : unassigned > 0
            ? 'No node holds them'
            : 'Nothing is missing',
      ),
      tile(
        'Pending changes',
        count(pending),
        pending > 0 ? `The oldest has waited ${waited}` : 'None waits for the master',
      ),
    ),
  ];
}
