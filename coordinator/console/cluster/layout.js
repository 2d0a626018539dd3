// Where each copy goes on the map: a lane for each node, with cells as large as the number of copies allows.

/** @typedef {import('./shards.js').Copy} Copy */
/**
 * @typedef {object} Lane The unassigned have no id.
 * @property {string} id
 * @property {string} name
 * @property {Copy[]} copies
 * @property {number} top
 * @property {number} height
 */

const PITCHES = [34, 28, 22, 16, 12, 9, 7, 5, 4, 3];
export const VIEW_HEIGHT = 520;
const PADDING = 10;
const NAMES = new Intl.Collator('en', { numeric: true });

export class Layout {
  /**
   * @param {Copy[]} copies
   * @param {{id: string, name: string}[]} nodes Those that get a lane even if empty.
   * @param {number} width
   */
  constructor(copies, nodes, width) {
    const groups = Map.groupBy(copies, (copy) => copy.node);
    const names = new Map(nodes.map(({ id, name }) => [id, name]));
    for (const [id, [first]] of groups) names.set(id, id ? first.nodeName : 'Unassigned');
    /** @type {Lane[]} */
    this.lanes = [...names].map(([id, name]) => ({ id, name, copies: groups.get(id) ?? [], top: 0, height: 0 }));
    this.lanes.sort((a, b) => Number(Boolean(a.id)) - Number(Boolean(b.id)) || NAMES.compare(a.name, b.name));
    this.lanesById = new Map(this.lanes.map((lane) => [lane.id, lane]));
    /** Whether a lane's label has one line, not two. */
    this.isDense = this.lanes.length > 9;
    this.width = width;
    this.left = Math.min(this.isDense ? 190 : 132, Math.floor(width / 3));
    this.padding = this.isDense ? PADDING / 2 : PADDING;
    this.pitch = this.columns = this.height = 0;
    const least = this.isDense ? 26 : 54;
    for (const pitch of PITCHES) {
      this.arrange(pitch, least);
      if (this.height <= Math.max(VIEW_HEIGHT, this.lanes.length * least * 1.3)) break;
    }
    /** The side of a cell, without the gap to the next. */
    this.size = this.pitch - (this.pitch > 20 ? 4 : this.pitch > 8 ? 2 : 1);
  }

  /** @param {number} pitch @param {number} least */
  arrange(pitch, least) {
    this.pitch = pitch;
    this.columns = Math.max(1, Math.floor((this.width - this.left - PADDING) / pitch));
    this.height = 0;
    for (const lane of this.lanes) {
      lane.top = this.height;
      lane.height = Math.max(least, Math.ceil(lane.copies.length / this.columns) * pitch + 2 * this.padding);
      this.height += lane.height;
    }
  }

  /** The corner of a lane's cell. @param {Lane} lane @param {number} slot */
  cell(lane, slot) {
    const [column, row] = [slot % this.columns, Math.floor(slot / this.columns)];
    return { x: this.left + column * this.pitch, y: lane.top + this.padding + 1 + row * this.pitch };
  }

  /** @param {Copy} copy */
  find(copy) {
    const lane = this.lanesById.get(copy.node);
    const slot = lane?.copies.indexOf(copy) ?? -1;
    return lane && slot >= 0 ? { lane, slot, ...this.cell(lane, slot) } : null;
  }

  /** @param {number} x @param {number} y */
  copyAt(x, y) {
    const lane = this.lanes.find((it) => y < it.top + it.height);
    const column = Math.floor((x - this.left) / this.pitch);
    if (!lane || column < 0 || column >= this.columns) return null;
    return lane.copies[Math.floor((y - lane.top - this.padding) / this.pitch) * this.columns + column] ?? null;
  }

  /**
   * Where a key leads from a copy, or null if the key is not the map's.
   * @param {Copy | null} from
   * @param {string} key
   */
  step(from, key) {
    const lanes = this.lanes.filter((lane) => lane.copies.length > 0);
    const here = from && this.find(from);
    if (key === 'n') {
      const all = lanes.flatMap((lane) => lane.copies);
      const isTroubled = (/** @type {Copy} */ copy) => copy.state !== 'started';
      return all.slice(from ? all.indexOf(from) + 1 : 0).find(isTroubled) ?? all.find(isTroubled) ?? from;
    }
    if (!/^(Arrow|Page|Home|End)/.test(key)) return null;
    if (!here) return lanes.at(0)?.copies[0] ?? null;
    const { lane, slot } = here;
    const [above, below] = [-1, 1].map((by) => lanes[lanes.indexOf(lane) + by]?.copies ?? []);
    const column = slot % this.columns;
    const lastRow = (/** @type {Copy[]} */ copies) => Math.floor((copies.length - 1) / this.columns) * this.columns;
    const near = (/** @type {Copy[]} */ copies, /** @type {number} */ at) => copies[at] ?? copies.at(-1);
    /** @type {Record<string, Copy | undefined>} */
    const targets = {
      ArrowLeft: lane.copies[slot - 1] ?? above.at(-1),
      ArrowRight: lane.copies[slot + 1] ?? below[0],
      ArrowUp: lane.copies[slot - this.columns] ?? near(above, lastRow(above) + column),
      ArrowDown: slot < lastRow(lane.copies) ? near(lane.copies, slot + this.columns) : near(below, column),
      PageUp: above[0],
      PageDown: below[0],
      Home: lane.copies[0],
      End: lane.copies.at(-1),
    };
    return targets[key] ?? from;
  }
}
