// The tasks that are running, with how far each has come.

import { api, path, reasonOf } from '../lib/api.js';
import { ask, toast } from '../lib/dialog.js';
import { h, patch } from '../lib/dom.js';
import { count, duration, percent } from '../lib/format.js';
import { textOf } from '../lib/json.js';
import { poll } from '../lib/poll.js';
import { badge, button, empty, loading, notice, problem, progress } from '../lib/widgets.js';
import { tabs } from './tabs.js';

/** @typedef {import('../lib/api.js').Json} Json */

const MOST_ROWS = 100;
const TITLES = new Map([
  ['indices:data/write/reindex', 'Reindex'],
  ['indices:data/write/update/byquery', 'Update by query'],
  ['indices:data/write/delete/byquery', 'Delete by query'],
  ['indices:admin/reshard', 'Reshard'],
  ['indices:admin/mapping/rebuild', 'Rebuild for a new mapping'],
  ['indices:admin/forcemerge', 'Force merge'],
  ['indices:data/read/search', 'Search'],
  ['indices:data/write/bulk', 'Bulk'],
]);
/** The members of a status that count documents as dealt with. */
const DONE = ['copied', 'created', 'updated', 'deleted', 'noops', 'version_conflicts'];

/** @type {import('../lib/route.js').Page} */
export function tasksPage({ root, signal }) {
  const [trouble, body] = [h('div'), h('div', null, loading())];
  const brief = h('input', { type: 'checkbox', onchange: () => reload() });
  root.append(
    tabs('tasks'),
    h(
      'section',
      { class: 'card' },
      h('header', null, h('label', null, brief, 'Requests of under a second too')),
      trouble,
      body,
    ),
  );

  /** @param {Json} task */
  function cancel(task) {
    const title = `Stop this task: ${titleOf(task)}?`;
    ask({ title, body: h('p', null, task.description), verb: 'Stop the task' }, async () => {
      const answer = await api(path`/_tasks/${task.node}:${task.id}/_cancel`, { method: 'POST' });
      const failure = answer.task_failures?.[0]?.reason ?? answer.node_failures?.[0];
      if (failure) throw new Error(reasonOf(failure));
      toast('The task is stopping.');
      reload();
    });
  }

  const reload = poll(
    signal,
    async (round) => {
      const answer = await api('/_tasks?detailed=true&group_by=none', { signal: round });
      /** @type {Json[]} */
      const all = answer.tasks;
      const tasks = all
        .filter(
          (task) =>
            task.action !== 'cluster:monitor/tasks/lists' &&
            (brief.checked || task.status || task.running_time_in_nanos >= 1e9),
        )
        .sort((a, b) => a.start_time_in_millis - b.start_time_in_millis);
      patch(
        trouble,
        answer.node_failures?.length > 0 &&
          notice('warning', 'Some coordinators did not answer, and their tasks are missing here.'),
      );
      patch(
        body,
        tasks.length === 0 &&
          empty(
            'clock',
            'Nothing is running',
            'A reindex, a reshard or a slow search shows here with its progress, and can be stopped.',
          ),
        h(
          'ul',
          { class: 'rows', 'aria-label': 'Tasks' },
          tasks.slice(0, MOST_ROWS).map((task) => row(task, () => cancel(task))),
        ),
        tasks.length > MOST_ROWS && h('footer', null, `The oldest ${MOST_ROWS} of ${count(tasks.length)}.`),
      );
      return 1500 + 5 * all.length;
    },
    (error) => {
      patch(trouble, problem(error, 'the tasks'));
      patch(body);
    },
  );
}

/** @param {Json} task @returns {string} */
function titleOf(task) {
  return TITLES.get(task.action) ?? task.action;
}

/** @param {Json} task @param {() => void} cancel */
function row(task, cancel) {
  const [{ phase, total, ...status }, millis] = [task.status ?? {}, task.running_time_in_nanos / 1e6];
  const done = DONE.reduce((sum, name) => sum + (status[name] ?? 0), 0);
  const share = total > 0 ? Math.min(1, done / total) : null;
  // Any job's status can be shown so, whatever it holds.
  const facts = Object.entries(status)
    .filter(
      ([name, value]) => typeof value !== 'object' && value !== 0 && value !== -1 && !name.startsWith('throttled'),
    )
    .map(([name, value]) => `${name.replaceAll('_', ' ')} ${typeof value === 'number' ? count(value) : textOf(value)}`);
  // A job writes each batch before it pauses for it, so its pace so far flatters a throttled one.
  const pace = Math.max(millis / done, status.requests_per_second > 0 ? 1000 / status.requests_per_second : 0);
  const times = [
    `running for ${duration(millis)}`,
    share && share < 1 && `about ${duration(pace * (total - done))} left`,
  ];
  return h(
    'li',
    { class: 'task', key: `${task.node}:${task.id}` },
    h(
      'span',
      { class: 'line' },
      h('strong', null, titleOf(task)),
      phase && badge(phase, 'accent'),
      h('span', { class: 'grow description', title: task.description }, task.description),
      task.cancelled
        ? badge('stopping', 'yellow')
        : task.cancellable && button('Stop…', cancel, { class: 'button wary' }),
    ),
    progress(share, titleOf(task)),
    h(
      'span',
      { class: 'line' },
      share !== null && h('span', null, h('strong', null, percent(share)), ` ${count(done)} of ${count(total)}`),
      h('small', { class: 'grow' }, [...times, ...facts].filter(Boolean).join(' · ')),
      h('small', { class: 'mono' }, `${task.node}:${task.id}`),
    ),
  );
}
