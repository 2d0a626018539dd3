// Explore: a search, and the three views of what it finds.

import { api, hasStatus, reasonOf } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { parseExact } from '../lib/json.js';
import { link } from '../lib/route.js';
import { load, save } from '../lib/store.js';
import { button, card, empty, loading, noIndices, notice, problem } from '../lib/widgets.js';
import { openInEditor } from '../requests/draft.js';
import { queryBar } from './bar.js';
import { readBuckets } from './buckets.js';
import { fieldsCard, readFields } from './fields.js';
import { histogram } from './histogram.js';
import { HIGHLIGHT, hitRow } from './hits.js';
import { indexPath, linkTo, queryOf, searchOf, spanOf } from './search.js';

/** @typedef {import('./search.js').Search} Search */
/** @typedef {import('../lib/api.js').Json} Json */

const [PAGE, MOST_HITS] = [50, 1000];
const USUAL_TIMES = ['@timestamp', 'timestamp', 'time'];

/** @type {import('../lib/route.js').Page} */
export function explorePage({ root, params, signal }) {
  const bar = queryBar(go);
  const fieldList = fieldsCard((filter) => {
    const isOther = (/** @type {typeof filter} */ it) =>
      it.field !== filter.field || JSON.stringify(it.value) !== JSON.stringify(filter.value);
    go({ filters: [...search.filters.filter(isOther), filter] });
  });
  const [trouble, chart, documents] = [h('div'), h('div'), h('div')];
  const outcome = h('span', { class: 'unseen', role: 'status' });
  const results = h(
    'div',
    { class: 'results', hidden: true },
    fieldList.element,
    h('div', { class: 'stack' }, chart, documents),
  );
  root.append(h('h1', { class: 'unseen' }, 'Explore'), bar.element, trouble, results, outcome);

  /** @type {Search} */
  let search = searchOf(new URLSearchParams());
  let run = new AbortController();
  /** The indices whose fields are listed. */
  let listed = '';
  const names = api('/_resolve/index/*', { signal }).then(
    (found) =>
      [found.data_streams, found.aliases, found.indices]
        .flat()
        .map((it) => String(it.name))
        .filter((name) => !name.startsWith('.')),
    () => null,
  );
  names.then((all) => bar.setNames(all ?? []));

  /** @param {Partial<Search>} change */
  function go(change) {
    // Filters and times are about the fields of the indices that they were chosen for.
    const cleared =
      change.index !== undefined && change.index !== search.index ? { filters: [], time: '', range: '' } : {};
    const address = linkTo({ ...search, ...cleared, ...change });
    if (address !== location.hash) history.pushState(null, '', address);
    start(new URLSearchParams(address.split('?')[1]));
  }

  /** @param {URLSearchParams} wanted */
  async function start(wanted) {
    run.abort();
    run = new AbortController();
    const current = AbortSignal.any([signal, run.signal]);
    results.ariaBusy = 'true';
    fill(trouble, results.hidden && loading());
    try {
      search = searchOf(wanted);
      await (search.index ? find(current) : chooseIndex(current));
    } catch (error) {
      if (current.aborted) return;
      results.hidden = true;
      fill(outcome);
      fill(trouble, problem(error, 'these documents'));
    }
    if (!current.aborted) results.ariaBusy = 'false';
  }

  /** Never `*`, which may be a hundred thousand shards. @param {AbortSignal} current */
  async function chooseIndex(current) {
    const [all, last] = [await names, load('explored')];
    current.throwIfAborted();
    search.index = all?.find((name) => name === last) ?? all?.[0] ?? '';
    if (search.index) {
      history.replaceState(null, '', linkTo(search));
      return find(current);
    }
    results.hidden = true;
    fill(
      trouble,
      all
        ? noIndices()
        : empty('explore', 'Choose what to search', 'Type the name of an index above, or a pattern such as logs-*.'),
    );
  }

  /** @param {AbortSignal} current */
  async function find(current) {
    const span = spanOf(search.range);
    bar.show(search, span);
    const indices = indexPath(search.index);
    const fields = await readFields(indices, current).catch((error) => {
      if (!hasStatus(error, 403)) throw error;
      fieldList.refuse(error);
      return null;
    });
    const dates = (fields ?? []).filter((it) => /^date(_nanos)?$/.test(it.type) && it.counted).map((it) => it.name);
    const time = [search.time, ...USUAL_TIMES].find((name) => dates.includes(name)) ?? dates.at(0);
    bar.showTimeFields(dates, time);

    const [target, query] = [`${indices}/_search`, queryOf(search, time, span)];
    const sort = time && [{ [time]: { order: 'desc', unmapped_type: 'date' } }];
    /** @param {number} from */
    function read(from) {
      const times = time && [{ field: time, format: 'epoch_millis' }];
      // Only what was typed is marked, and not what the filters ask for.
      const highlight = search.text.trim() ? { ...HIGHLIGHT, highlight_query: query.bool?.must } : undefined;
      const body = { query, sort, from, size: PAGE, track_total_hits: from === 0, docvalue_fields: times, highlight };
      return api(target, { body, signal: current, parse: parseExact });
    }
    const answer = await read(0);
    const total = answer.hits.total.value;
    save('explored', search.index);
    results.hidden = false;
    outcome.textContent = `${plural(total, 'document')} found`;
    fill(trouble, shortfall(answer));
    fill(documents, documentsCard(answer, time, read, `POST ${target}\n${JSON.stringify({ query, sort }, null, 2)}`));
    if (fields)
      fieldList.show(
        fields,
        { target, query, total, signal: current },
        listed === search.index ? null : answer.hits.hits,
      );
    listed = search.index;

    try {
      const counted = time && total > 0 && (await readBuckets(target, query, time, span, current));
      if (!counted) return fill(chart);
      const hadFocus = chart.contains(document.activeElement);
      const { element, plot } = histogram(counted.buckets, ({ from, to }) => go({ range: `${from}~${to}` }));
      const note = `${time} per ${counted.interval}, in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
      fill(chart, card('Over time', h('span', { class: 'muted' }, note), element));
      if (hadFocus) plot.focus();
    } catch (error) {
      if (!current.aborted) fill(chart, problem(error, 'the histogram'));
    }
  }

  start(params);
  return start;
}

/** A search that some shards did not finish must not pass for the whole. @param {Json} answer */
function shortfall({ _shards: shards, timed_out: isLate }) {
  const why = reasonOf(shards.failures?.[0]?.reason) ?? 'they are not available';
  const missed = shards.total - shards.successful;
  if (shards.total === 0) return notice('warning', 'No index has such a name.');
  if (missed > 0)
    return notice('warning', `These results lack ${count(missed)} of ${plural(shards.total, 'shard')}: ${why}`);
  return isLate && notice('warning', 'The search ran out of time, so these results are not all.');
}

/**
 * @param {Json} first
 * @param {string | undefined} time
 * @param {(from: number) => Promise<Json>} read
 * @param {string} request
 */
function documentsCard(first, time, read, request) {
  const total = first.hits.total.value;
  const [list, place, failure] = [h('ol', { class: 'hits' }), h('span'), h('div')];
  const more = button('Show more', async () => {
    if (more.ariaDisabled === 'true') return;
    more.ariaDisabled = 'true';
    await read(taken).then(add, (error) => {
      fill(failure, problem(error, 'more documents'));
      more.ariaDisabled = 'false';
    });
  });
  const seen = new Set();
  let taken = 0;

  /** @param {Json} answer */
  function add(answer) {
    for (const hit of answer.hits.hits) {
      // Documents that were written meanwhile push others onto the next page.
      const key = JSON.stringify([hit._index, hit._id, hit._routing]);
      if (!seen.has(key)) list.append(hitRow(hit, time));
      seen.add(key);
    }
    taken += PAGE;
    more.ariaDisabled = String(taken >= Math.min(total, MOST_HITS));
    fill(failure);
    fill(
      place,
      `${count(seen.size)} of ${count(total)}`,
      taken >= MOST_HITS && total > taken && '. Narrow the search to see others.',
    );
  }

  add(first);
  const edit = () => {
    openInEditor(request);
    location.hash = link('requests');
  };
  const tools = [
    h('span', { class: 'muted grow' }, `in ${count(first.took)} ms`, time && total > 1 && ', newest first'),
    button('Open in Requests', edit, { class: 'button quiet' }),
  ];
  const nothing = empty(
    'explore',
    'No document matches',
    'Try fewer words or a longer time, or remove a filter. Every word must match, unless OR is between them.',
  );
  return card(
    plural(total, 'document'),
    tools,
    total === 0 ? nothing : list,
    failure,
    total > PAGE && h('footer', null, place, more),
  );
}
