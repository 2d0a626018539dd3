// Drawing the map. Only what is in view is drawn, so the cost does not grow with the cluster.

import { count, plural } from '../lib/format.js';

/** @typedef {import('./shards.js').Copy} Copy */
/** @typedef {import('./layout.js').Layout} Layout */
/** @typedef {CanvasRenderingContext2D} Pen */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {ReturnType<typeof readPalette>} Palette */

/** Cool hues tell indices apart, and leave amber and red to trouble. */
export const HUES = [230, 295, 160, 262, 195, 325];

/** The stylesheet's colours, as a canvas takes them. @param {HTMLElement} element */
export function readPalette(element) {
  const style = getComputedStyle(element);
  const read = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
  const shades = (/** @type {string} */ name) => HUES.map((hue) => `oklch(${read(name)} ${hue})`);
  const [text, muted, line, surface, amber, red] = ['text', 'muted', 'line', 'surface', 'amber', 'red'].map(read);
  return {
    text,
    muted,
    line,
    surface,
    amber,
    red,
    primary: shades('primary'),
    replica: shades('replica'),
    font: style.fontFamily,
  };
}

/** @param {Pen} pen @param {string} text @param {number} width */
function clipped(pen, text, width) {
  let kept = text;
  while (kept.length > 1 && pen.measureText(kept).width > width) kept = `${kept.slice(0, -2)}…`;
  return kept;
}

/** @param {Pen} pen @param {Point} corner @param {number} size */
function square(pen, { x, y }, size, inset = 0) {
  pen.beginPath();
  pen.roundRect(x + inset, y + inset, size - 2 * inset, size - 2 * inset, size / 5);
}

/**
 * @param {Pen} pen
 * @param {Layout} layout
 * @param {Palette} palette
 * @param {{top: number, bottom: number}} view
 * @param {(copy: Copy) => number} shareOf How far a recovery has come.
 */
export function paintLanes(pen, layout, palette, { top, bottom }, shareOf) {
  const { columns, pitch, size } = layout;
  pen.textBaseline = 'middle';
  for (const lane of layout.lanes.filter((it) => it.top < bottom && it.top + it.height > top)) {
    paintLabel(pen, layout, palette, lane, top);
    pen.font = `600 ${Math.round(size * 0.42)}px ${palette.font}`;
    pen.textAlign = 'center';
    const first = Math.max(0, Math.floor((top - lane.top - layout.padding) / pitch) - 1) * columns;
    const end = Math.min(lane.copies.length, Math.ceil((bottom - lane.top) / pitch) * columns);
    // Setting a colour costs more than filling a cell, so the small cells of one colour are filled together.
    /** @type {Map<string, Point[]>} */
    const batches = new Map();
    for (let slot = first; slot < end; slot++) {
      const [copy, corner] = [lane.copies[slot], layout.cell(lane, slot)];
      // In small cells, hues would be noise.
      const colour = colourOf(copy, palette, 0);
      if (size >= 7) paintCell(pen, copy, corner, size, palette, shareOf);
      else if (!batches.get(colour)?.push(corner)) batches.set(colour, [corner]);
    }
    for (const [colour, corners] of batches) {
      pen.fillStyle = colour;
      for (const { x, y } of corners) pen.fillRect(x, y, size, size);
    }
  }
}

/** @param {Copy} copy @param {Palette} palette @param {number} hue */
function colourOf(copy, palette, hue) {
  if (copy.state === 'unassigned') return palette.red;
  if (copy.state === 'recovering') return palette.amber;
  return (copy.isPrimary ? palette.primary : palette.replica)[hue];
}

/**
 * @param {Pen} pen
 * @param {Layout} layout
 * @param {Palette} palette
 * @param {import('./layout.js').Lane} lane
 * @param {number} top
 */
function paintLabel(pen, layout, palette, lane, top) {
  pen.fillStyle = palette.line;
  if (lane.top > 0) pen.fillRect(0, lane.top, layout.width, 1);
  // The label of a tall lane stays in view.
  const y = Math.max(lane.top, Math.min(top, lane.top + lane.height - (layout.isDense ? 26 : 54)));
  pen.textAlign = 'left';
  pen.font = `600 13px ${palette.font}`;
  pen.fillStyle = lane.id ? palette.text : palette.red;
  pen.fillText(clipped(pen, lane.name, layout.left - (layout.isDense ? 76 : 24)), 16, y + (layout.isDense ? 14 : 19));
  pen.font = `12px ${palette.font}`;
  pen.fillStyle = palette.muted;
  pen.textAlign = layout.isDense ? 'right' : 'left';
  if (layout.isDense) pen.fillText(count(lane.copies.length), layout.left - 10, y + 14);
  else pen.fillText(plural(lane.copies.length, 'copy', 'copies'), 16, y + 36);
}

/**
 * A cell that is large enough tells its state by shape too: hollow and dashed, filling up, or ringed.
 * @param {Pen} pen @param {Copy} copy @param {Point} corner @param {number} size @param {Palette} palette
 * @param {(copy: Copy) => number} shareOf
 */
function paintCell(pen, copy, corner, size, palette, shareOf) {
  const isSolid = copy.state === 'started' || copy.state === 'leaving';
  pen.fillStyle = colourOf(copy, palette, copy.ordinal % HUES.length);
  square(pen, corner, size);
  if (isSolid) {
    pen.fill();
  } else {
    const filled = size * (copy.state === 'recovering' ? shareOf(copy) : Number(copy.isPrimary));
    pen.save();
    pen.clip();
    pen.globalAlpha = 0.45;
    pen.fillRect(corner.x, corner.y + size - filled, size, filled);
    pen.restore();
  }
  if (copy.state !== 'started') {
    pen.strokeStyle = copy.state === 'unassigned' ? palette.red : palette.amber;
    pen.lineWidth = size > 12 ? 2 : 1.5;
    pen.setLineDash(copy.state === 'unassigned' && size > 12 ? [4, 2.5] : []);
    square(pen, corner, size, 1);
    pen.stroke();
    pen.setLineDash([]);
  }
  if (size < 18) return;
  pen.fillStyle = isSolid && copy.isPrimary ? palette.surface : palette.text;
  pen.fillText(String(copy.shard), corner.x + size / 2, corner.y + size / 2 + 1, size - 4);
}

/** @param {Pen} pen @param {Point} corner @param {number} size @param {string} colour @param {number} width */
export function paintRing(pen, corner, size, colour, width) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  square(pen, corner, size, size < 7 ? -3 : -1.5);
  pen.stroke();
}

/**
 * A curve from a recovery's source to its target, with drops that run along it.
 * @param {Pen} pen @param {Point} from @param {Point} to @param {number} size @param {Palette} palette
 * @param {number} phase From 0 to 1.
 */
export function paintFlow(pen, from, to, size, palette, phase) {
  const [half, isDown] = [size / 2, to.y > from.y];
  const a = { x: from.x + half, y: from.y + (isDown ? size : 0) };
  const b = { x: to.x + half, y: to.y + (isDown ? 0 : size) };
  // It bows to the right, away from the labels.
  const bend = { x: (a.x + b.x) / 2 + Math.min(80, Math.abs(b.y - a.y) / 2), y: (a.y + b.y) / 2 };
  pen.beginPath();
  pen.moveTo(a.x, a.y);
  pen.quadraticCurveTo(bend.x, bend.y, b.x, b.y);
  pen.strokeStyle = palette.surface;
  pen.lineWidth = 4;
  pen.stroke();
  pen.strokeStyle = pen.fillStyle = palette.amber;
  pen.lineWidth = 2;
  pen.stroke();
  pen.strokeStyle = palette.surface;
  pen.lineWidth = 1.5;
  for (const start of [0, 1 / 3, 2 / 3]) {
    const t = (start + phase) % 1;
    const along = (/** @type {'x' | 'y'} */ axis) =>
      (1 - t) ** 2 * a[axis] + 2 * t * (1 - t) * bend[axis] + t ** 2 * b[axis];
    pen.beginPath();
    pen.arc(along('x'), along('y'), 4.5, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}
