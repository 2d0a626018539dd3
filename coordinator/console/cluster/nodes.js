// The table of nodes.

import { api, hasStatus, optional } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { bytes, count, duration, percent, UNKNOWN } from '../lib/format.js';
import { poll } from '../lib/poll.js';
import { onHealth } from '../lib/session.js';
import { badge, button, card, filterBox, loading, numberCell, problem, progress, table } from '../lib/widgets.js';

/** @typedef {import('../lib/api.js').Json} Json */

const PAGE = 25;
const LIST = '/_cat/nodes?format=json&local=true&full_id=true&h=id,name,ip,node.role,cluster_manager,shoal.version';
const VITALS = 'nodes.*.os.cpu.percent,nodes.*.process.mem,nodes.*.fs.total,nodes.*.jvm.uptime_in_millis';
const NAMES = new Intl.Collator('en', { numeric: true });

/** @param {(nodes: {id: string, name: string}[]) => void} onDataNodes @param {AbortSignal} signal */
export function nodesCard(onDataNodes, signal) {
  const [trouble, body] = [h('div'), h('div', null, loading())];
  const filter = filterBox('Filter nodes', '', render);
  const readVitals = optional();
  /** @type {Json[]} */
  let nodes = [];
  /** @type {Json} */
  let vitals = null;
  let limit = PAGE;

  function render() {
    const wanted = nodes.filter((node) => node.name.toLowerCase().includes(filter.value.trim().toLowerCase()));
    const more = () => {
      limit *= 4;
      render();
    };
    patch(
      body,
      table(
        'Nodes',
        ['Name', 'Role', 'Host', 'Machine’s CPU', 'Disk', '#Memory', '#Uptime', '#Version'],
        wanted.slice(0, limit).map((node) => row(node, vitals)),
      ),
      wanted.length > limit &&
        h('footer', null, `${count(limit)} of ${count(wanted.length)}`, button('Show more', more)),
    );
  }

  const reload = poll(
    signal,
    async (round) => {
      nodes = (await api(LIST, { signal: round })).sort((/** @type {Json} */ a, /** @type {Json} */ b) =>
        NAMES.compare(a.name, b.name),
      );
      onDataNodes(nodes.filter((node) => node['node.role'].includes('d')).map(({ id, name }) => ({ id, name })));
      patch(trouble);
      render();
      vitals = (await readVitals(`/_nodes/stats/os,process,fs,jvm?timeout=3s&filter_path=${VITALS}`, round))?.nodes;
      render();
      return 4000 + 25 * nodes.length;
    },
    (error) => {
      patch(trouble, problem(error, 'the nodes'));
      filter.hidden = hasStatus(error, 403);
      if (nodes.length === 0) patch(body);
    },
  );
  // A node that hangs makes a round slow and the pause long, just when the list changes.
  /** @type {number | undefined} */
  let known;
  onHealth(({ health }) => {
    if (known !== undefined && known !== health?.number_of_nodes && !filter.hidden) reload();
    known = health?.number_of_nodes;
  }, signal);
  return card('Nodes', filter, trouble, body);
}

/** @param {Json} node @param {Json} vitals */
function row(node, vitals) {
  const [own, role] = [vitals?.[node.id], node['node.role']];
  const [disk, cpu] = [own?.fs?.total, own?.os?.cpu?.percent];
  const used = disk?.total_in_bytes > 0 ? 1 - disk.available_in_bytes / disk.total_in_bytes : null;
  const roles = [
    role.includes('m') && (node.cluster_manager === '*' ? badge('elected master', 'accent') : badge('master')),
    role.includes('d') && badge('data'),
    role === '-' && badge('coordinator'),
  ];
  return h(
    'tr',
    { key: node.id },
    h('th', { scope: 'row' }, node.name, vitals && !own && [' ', badge('no answer', 'red')]),
    h('td', null, roles),
    h('td', { class: 'muted' }, node.ip ?? UNKNOWN),
    h('td', null, cpu === undefined ? UNKNOWN : gauge(cpu / 100, `CPU of ${node.name}`, '', '')),
    // The colours change at the default watermarks.
    h(
      'td',
      null,
      used === null
        ? UNKNOWN
        : gauge(
            used,
            `Disk of ${node.name}`,
            used >= 0.9 ? 'red' : used >= 0.85 ? 'yellow' : '',
            `${bytes(disk.available_in_bytes)} free`,
          ),
    ),
    numberCell(bytes(own?.process?.mem?.resident_in_bytes)),
    numberCell(own?.jvm ? duration(own.jvm.uptime_in_millis) : UNKNOWN),
    numberCell(node['shoal.version']),
  );
}

/** @param {number} share @param {string} label @param {string} tone @param {string} note */
function gauge(share, label, tone, note) {
  return h(
    'span',
    { class: 'gauge' },
    progress(share, label, tone),
    h('span', null, percent(share)),
    h('span', { class: 'muted' }, note),
  );
}
