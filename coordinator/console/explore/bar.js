// The form at the top: which indices, which words and which time, and the filters in force.

import { fill, h, patch } from '../lib/dom.js';
import { instant } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { textOf } from '../lib/json.js';
import { iconButton } from '../lib/widgets.js';
import { RANGES } from './search.js';

/** @typedef {import('./search.js').Search} Search */

const MOST_SUGGESTIONS = 100;

/** @param {(change: Partial<Search>) => void} go */
export function queryBar(go) {
  const common = { spellcheck: 'false', autocomplete: 'off', autocapitalize: 'off' };
  const suggestions = h('datalist', { id: 'index-names' });
  const index = h('input', {
    ...common,
    class: 'indices',
    list: 'index-names',
    'aria-label': 'Indices',
    placeholder: 'Index or pattern',
    required: true,
    oninput: suggest,
  });
  const text = h('input', {
    ...common,
    class: 'grow mono',
    'aria-label': 'Query',
    placeholder: 'Words, "a phrase", field:value, size:>100, NOT this',
    'data-slash': true,
  });
  const time = h('select', { 'aria-label': 'Time field', hidden: true });
  const range = h('select', { 'aria-label': 'Time range', hidden: true });
  time.onchange = () => submit({ time: time.value });
  range.onchange = () => submit({ range: range.value });
  const chips = h('ul', { class: 'chips', 'aria-label': 'Filters' });
  /** @type {string[]} */
  let names = [];

  function suggest() {
    const typed = names.includes(index.value) ? '' : index.value.replaceAll('*', '');
    fill(
      suggestions,
      names
        .filter((name) => name.includes(typed))
        .slice(0, MOST_SUGGESTIONS)
        .map((value) => h('option', { value })),
    );
  }

  /** @param {Partial<Search>} change */
  function submit(change) {
    go({ index: index.value.trim(), text: text.value, ...change });
  }

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    submit({});
  }

  /** @param {string} label @param {string} tone @param {Partial<Search>} without */
  function chip(label, tone, without) {
    const remove = () => {
      go(without);
      text.focus();
    };
    return h(
      'li',
      { class: `chip ${tone}`, key: label },
      h('bdi', null, label),
      iconButton('close', `Remove ${label}`, remove),
    );
  }

  const search = h('button', { class: 'button primary' }, icon('explore'), 'Search');
  return {
    element: h(
      'div',
      null,
      h('form', { class: 'query', role: 'search', onsubmit }, index, suggestions, text, time, range, search),
      chips,
    ),
    /** @param {string[]} all */
    setNames(all) {
      names = all;
      suggest();
    },
    /** @param {Search} shown @param {import('./search.js').Span | null} span */
    show(shown, span) {
      [index.value, text.value] = [shown.index, shown.text];
      const isChosen = !RANGES.has(shown.range);
      const ranges = [...RANGES].map(([value, { title }]) => h('option', { value }, title));
      fill(range, ranges, isChosen && h('option', { value: shown.range }, 'Chosen time'));
      range.value = shown.range;
      const precision = span && span.to - span.from < 60_000 ? 23 : 19;
      patch(
        chips,
        isChosen &&
          span &&
          chip(`${instant(span.from, precision)} to ${instant(span.to, precision)}`, '', { range: '' }),
        shown.filters.map((it) =>
          chip(`${it.excludes ? 'not ' : ''}${it.field}: ${textOf(it.value)}`, it.excludes ? 'red' : '', {
            filters: shown.filters.filter((other) => other !== it),
          }),
        ),
      );
    },
    /** @param {string[]} dates @param {string | undefined} chosen */
    showTimeFields(dates, chosen) {
      fill(
        time,
        dates.map((value) => h('option', { value, selected: value === chosen }, value)),
      );
      [time.hidden, range.hidden] = [dates.length < 2, dates.length === 0];
    },
  };
}
