// A mapping as a table of fields.

import { h, patch } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { jsonBlock, textOf } from '../lib/json.js';
import { badge, card, empty, filterBox, table } from '../lib/widgets.js';

/** @typedef {import('../lib/api.js').Json} Json */
/** @typedef {{name: string, type: string, options: string}} Field */

const MOST_ROWS = 500;

/** @param {Json} members @param {string} prefix @returns {Field[]} */
function fieldsOf(members, prefix) {
  return Object.entries(members ?? {}).flatMap(([name, { type = 'object', properties, fields, ...rest }]) => {
    const options = Object.entries(rest)
      .map(([option, value]) => `${option}: ${textOf(value)}`)
      .join(', ');
    return [{ name: prefix + name, type, options }, ...fieldsOf(properties ?? fields, `${prefix}${name}.`)];
  });
}

/** @param {Json} mapping */
export function mappingCard(mapping) {
  const [fields, body] = [fieldsOf(mapping.properties, ''), h('div')];
  const filter = filterBox('Filter fields', '', render);
  function render() {
    const wanted = fields.filter((field) => field.name.toLowerCase().includes(filter.value.trim().toLowerCase()));
    const rows = wanted
      .slice(0, MOST_ROWS)
      .map(({ name, type, options }) =>
        h(
          'tr',
          { key: name },
          h('th', { scope: 'row', class: 'mono' }, name),
          h('td', null, badge(type)),
          h('td', { class: 'muted wraps' }, options),
        ),
      );
    patch(
      body,
      fields.length === 0
        ? empty('indices', 'No fields yet', 'They appear as documents are written.')
        : table('Fields', ['Field', 'Type', 'Options'], rows),
      wanted.length > MOST_ROWS &&
        h('footer', null, `${count(MOST_ROWS)} of ${plural(wanted.length, 'field')}. Filter to see the others.`),
    );
  }
  render();
  return card(
    'Mapping',
    filter,
    body,
    h('details', null, h('summary', null, 'As JSON'), jsonBlock(mapping, 'The mapping')),
  );
}
