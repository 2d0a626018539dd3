// The map of shards on nodes: two canvases, one for the cells and one for what moves, and the ways to point at them.

import { fill, h } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { onTheme } from '../lib/theme.js';
import { Layout, VIEW_HEIGHT } from './layout.js';
import { paintFlow, paintLanes, paintRing, readPalette } from './paint.js';
import { describe, recoveryKey } from './shards.js';

/** @typedef {import('./shards.js').Copy} Copy */
/** @typedef {import('./paint.js').Point} Point */

/** More curves would hide the map. */
const MOST_FLOWS = 40;
const FRAME_MILLIS = 33;
const STILLNESS = matchMedia('(prefers-reduced-motion: reduce)');

export class ShardMap {
  /** @type {Copy[]} */
  #copies = [];
  /** @type {{id: string, name: string}[]} */
  #nodes = [];
  /** @type {Map<string, import('./shards.js').Recovery>} */
  #recoveries = new Map();
  /** @type {Copy | null} */
  #selected = null;
  /** @type {Copy | null} */
  #hovered = null;
  /** @type {{from: Point, to: Point}[]} */
  #flows = [];
  /** @type {{corner: Point, isChosen: boolean}[]} */
  #rings = [];
  #layout = new Layout([], [], 0);
  #palette = readPalette(document.body);
  #cells = h('canvas');
  #motion = h('canvas');
  #extent = h('div', null, h('div', { class: 'canvases' }, this.#cells, this.#motion));
  #tip = h('div', { class: 'tip', hidden: true, 'aria-hidden': true });
  #spoken = h('div', { class: 'unseen', 'aria-live': 'polite' });
  #view = h(
    'div',
    { class: 'view', tabindex: 0, role: 'application', 'aria-roledescription': 'shard map' },
    this.#extent,
  );
  #areCellsStale = false;
  #frame = 0;
  #paintedAt = 0;
  element = h('div', { class: 'map' }, this.#view, this.#tip, this.#spoken);

  /** @param {(copy: Copy | null) => void} onSelect @param {AbortSignal} signal */
  constructor(onSelect, signal) {
    const view = this.#view;
    view.onscroll = () => this.#repaint(true);
    view.onpointermove = (event) => this.#hover(this.#copyUnder(event), event);
    view.onpointerleave = (event) => this.#hover(null, event);
    view.onclick = (event) => onSelect(this.#copyUnder(event));
    view.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const next = this.#layout.step(this.#selected, event.key);
      if (!next && event.key !== 'Escape') return;
      event.preventDefault();
      this.#spoken.textContent = next && describe(next);
      onSelect(next);
    };
    const sizes = new ResizeObserver(
      () => view.clientWidth !== this.#layout.width && requestAnimationFrame(() => this.#arrange()),
    );
    sizes.observe(view);
    onTheme(() => {
      this.#palette = readPalette(document.body);
      this.#repaint(true);
    }, signal);
    signal.addEventListener('abort', () => sizes.disconnect());
  }

  /** @param {Copy[]} copies */
  setCopies(copies) {
    this.#copies = copies;
    this.#hovered = null;
    this.#tip.hidden = true;
    this.#arrange();
  }

  /** @param {{id: string, name: string}[]} nodes */
  setNodes(nodes) {
    if (JSON.stringify(nodes) === JSON.stringify(this.#nodes)) return;
    this.#nodes = nodes;
    this.#arrange();
  }

  /** @param {Map<string, import('./shards.js').Recovery>} recoveries */
  setRecoveries(recoveries) {
    this.#recoveries = recoveries;
    // Only a large cell shows how full it is.
    this.#repaint(this.#layout.size >= 7);
  }

  /** @param {Copy | null} copy @param {boolean} reveal Whether to scroll to it. */
  select(copy, reveal) {
    this.#selected = copy;
    const [view, cell] = [this.#view, copy && reveal && this.#layout.find(copy)];
    if (cell) view.scrollTop = Math.max(Math.min(view.scrollTop, cell.y - 16), cell.y + 48 - view.clientHeight);
    this.#ring();
  }

  #arrange() {
    const layout = new Layout(this.#copies, this.#nodes, this.#view.clientWidth);
    this.#layout = layout;
    this.#extent.style.height = `${layout.height}px`;
    this.#view.style.height = `${Math.min(layout.height, VIEW_HEIGHT)}px`;
    const held = `Shards on ${plural(layout.lanes.filter((it) => it.id).length, 'node')}`;
    this.#view.ariaLabel = `${held}. The arrow keys choose a copy, and N the next that has not started.`;
    this.#flows = this.#copies
      .filter((copy) => copy.state === 'recovering' && (copy.source || !copy.isPrimary))
      .slice(0, MOST_FLOWS)
      .flatMap((copy) => {
        const source = copy.source ?? copy.siblings.find((it) => it.isPrimary);
        const [from, to] = [source && layout.find(source), layout.find(copy)];
        return from && to ? [{ from, to }] : [];
      });
    this.#areCellsStale = true;
    this.#ring();
  }

  #ring() {
    this.#rings = [this.#selected, this.#hovered].flatMap((chosen) =>
      (chosen?.siblings ?? []).flatMap((copy) => {
        const corner = this.#layout.find(copy);
        return corner ? [{ corner, isChosen: copy === chosen }] : [];
      }),
    );
    this.#repaint(false);
  }

  /** @param {MouseEvent} event */
  #copyUnder(event) {
    const box = this.#extent.getBoundingClientRect();
    return this.#layout.copyAt(event.clientX - box.left, event.clientY - box.top);
  }

  /** @param {Copy | null} copy @param {MouseEvent} event */
  #hover(copy, event) {
    const box = this.element.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    this.#tip.hidden = !copy;
    this.#tip.style.cssText = `left: ${x}px; top: ${y + 20}px; translate: ${(-100 * x) / box.width}%`;
    if (copy === this.#hovered) return;
    this.#hovered = copy;
    this.#view.style.cursor = copy ? 'pointer' : '';
    fill(this.#tip, copy && describe(copy));
    this.#ring();
  }

  /** @param {boolean} withCells */
  #repaint(withCells) {
    this.#areCellsStale ||= withCells;
    this.#paintedAt = -Infinity;
    if (!this.#frame) this.#frame = requestAnimationFrame((now) => this.#paint(now));
  }

  /** @param {number} now */
  #paint(now) {
    this.#frame = 0;
    if (!this.element.isConnected) return;
    const moves = this.#flows.length > 0 && !STILLNESS.matches;
    if (moves) this.#frame = requestAnimationFrame((next) => this.#paint(next));
    if (now - this.#paintedAt < FRAME_MILLIS) return;
    this.#paintedAt = now;
    const [layout, palette, top] = [this.#layout, this.#palette, this.#view.scrollTop];
    if (this.#areCellsStale) {
      const shareOf = (/** @type {Copy} */ copy) => this.#recoveries.get(recoveryKey(copy, copy.nodeName))?.share ?? 0;
      paintLanes(this.#blank(this.#cells), layout, palette, { top, bottom: top + VIEW_HEIGHT }, shareOf);
      this.#areCellsStale = false;
    }
    const pen = this.#blank(this.#motion);
    for (const { from, to } of this.#flows)
      paintFlow(pen, from, to, layout.size, palette, moves ? (now / 2400) % 1 : 0.2);
    for (const { corner, isChosen } of this.#rings) paintRing(pen, corner, layout.size, palette.text, isChosen ? 2 : 1);
  }

  /** Clears a canvas, and gives a pen that draws in the layout's coordinates. @param {HTMLCanvasElement} canvas */
  #blank(canvas) {
    const [width, height, scale] = [this.#layout.width, Math.min(this.#layout.height, VIEW_HEIGHT), devicePixelRatio];
    const pixels = { width: Math.round(width * scale), height: Math.round(height * scale) };
    if (canvas.width !== pixels.width || canvas.height !== pixels.height) Object.assign(canvas, pixels);
    canvas.style.cssText = `width: ${width}px; height: ${height}px`;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    pen.reset();
    pen.scale(scale, scale);
    pen.translate(0, -this.#view.scrollTop);
    return pen;
  }
}
