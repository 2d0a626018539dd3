// The bars over time. Dragging across some, or choosing them with the keys, narrows the search.

import { h } from '../lib/dom.js';
import { compact, instant, plural } from '../lib/format.js';

/** @typedef {import('./buckets.js').Bucket} Bucket */

const DAY = 86_400_000;
const TICKS = 6;

/** @param {Bucket[]} buckets @param {(span: import('./search.js').Span) => void} onChoose */
export function histogram(buckets, onChoose) {
  const [most, last] = [Math.max(1, ...buckets.map((it) => it.count)), buckets.length - 1];
  const [step, extent] = [buckets[0].to - buckets[0].from, buckets[last].to - buckets[0].from];
  const precision = step < 1000 ? 23 : step < 60_000 ? 19 : step < DAY * 0.9 ? 16 : 10;
  const bars = buckets.map((it) =>
    h('span', null, it.count > 0 && h('span', { style: `height: ${((100 * it.count) / most).toFixed(1)}%` })),
  );
  const label =
    'Matches over time. The arrow keys choose a bar, with Shift several, and Enter narrows the search to them.';
  const plot = h(
    'div',
    { class: 'plot', tabindex: 0, role: 'application', 'aria-roledescription': 'histogram', 'aria-label': label },
    bars,
  );
  const readout = h('p', { class: 'readout', 'aria-live': 'polite' });
  /** The bars where the choice began and where it ends, or -1. */
  let [anchor, cursor] = [-1, -1];
  let isDragging = false;

  function chosen() {
    const taken = buckets.slice(Math.min(anchor, cursor), Math.max(anchor, cursor) + 1);
    return { from: taken[0].from, to: taken[taken.length - 1].to, count: taken.reduce((sum, it) => sum + it.count, 0) };
  }

  /** @param {number} to @param {boolean} extend */
  function move(to, extend) {
    [anchor, cursor] = [extend && anchor >= 0 ? anchor : to, to];
    bars.forEach((bar, at) =>
      bar.classList.toggle('chosen', at >= Math.min(anchor, cursor) && at <= Math.max(anchor, cursor)),
    );
    const span = cursor >= 0 && chosen();
    readout.textContent = span
      ? `${plural(span.count, 'document')} from ${instant(span.from, precision)} to ${instant(span.to, precision)}`
      : 'Drag across the bars to narrow the time.';
  }

  /** @param {number} at */
  const clamped = (at) => Math.max(0, Math.min(last, at));
  /** @param {PointerEvent} event */
  function barUnder(event) {
    const box = plot.getBoundingClientRect();
    return clamped(Math.floor(((event.clientX - box.left) / box.width) * bars.length));
  }

  function giveUp() {
    isDragging = false;
    move(-1, false);
  }

  plot.onpointerdown = (event) => {
    if (event.button !== 0) return;
    isDragging = true;
    plot.setPointerCapture(event.pointerId);
    move(barUnder(event), false);
  };
  plot.onpointermove = (event) => move(barUnder(event), isDragging);
  plot.onpointerup = () => {
    if (isDragging) onChoose(chosen());
    isDragging = false;
  };
  plot.onpointerleave = plot.onpointercancel = plot.onblur = giveUp;
  plot.onkeydown = (event) => {
    const to = { ArrowLeft: cursor < 0 ? last : cursor - 1, ArrowRight: cursor + 1, Home: 0, End: last }[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (to !== undefined) move(clamped(to), event.shiftKey);
    else if (event.key === 'Enter' && cursor >= 0) onChoose(chosen());
    else if (event.key === 'Escape') giveUp();
    else return;
    event.preventDefault();
  };
  giveUp();

  const every = Math.ceil(buckets.length / TICKS);
  const ticks = buckets.map((it, at) => {
    const text = instant(it.from, precision).slice(precision === 10 ? 0 : extent > DAY ? 5 : 11);
    return (
      at % every === 0 &&
      at / buckets.length < 0.93 &&
      h('span', { style: `left: ${(100 * at) / buckets.length}%` }, text)
    );
  });
  const scale = h('div', { class: 'scale', 'aria-hidden': true }, h('span', null, compact(most)), h('span', null, '0'));
  return {
    plot,
    element: h(
      'div',
      { class: 'histogram' },
      scale,
      plot,
      h('div', { class: 'ticks', 'aria-hidden': true }, ticks),
      readout,
    ),
  };
}
