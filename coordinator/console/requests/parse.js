// The editor's text as requests: a line with a method and a path, and the lines after it as the body.

/** @typedef {{method: string, path: string, body: string}} Request */
/**
 * @typedef {object} Block A stretch of the text. Together they are all of it.
 * @property {string} text
 * @property {number} start
 * @property {Request | null} request
 */

export const REQUEST_LINE = /^([ \t]*)(GET|HEAD|POST|PUT|DELETE)([ \t]+)(\S.*)$/i;
export const COMMENT_LINE = /^\s*#/;
const INDICES = '(/[^/_][^/]*|/_all)?';
/** Where POST means what GET does. Elsewhere it may write. */
const READS = new RegExp(
  `^(${INDICES}/(_m?search(/template)?|_count|_mget|_field_caps|_analyze|_validate/query` +
    '|_rank_eval|_mtermvectors|_termvectors(/[^/]+)?|_explain/[^/]+)' +
    '|/_search/scroll|/_render/template(/[^/]+)?|/_cluster/allocation/explain' +
    '|/_ingest/pipeline(/[^/]+)?/_simulate|/_scripts/painless/_execute)$',
);

/** @param {string} text @returns {Block[]} */
export function blocksOf(text) {
  /** @type {{start: number, lines: string[]}[]} */
  const groups = [];
  let start = 0;
  for (const line of text.split('\n')) {
    if (groups.length === 0 || REQUEST_LINE.test(line)) groups.push({ start, lines: [] });
    groups[groups.length - 1].lines.push(line);
    start += line.length + 1;
  }
  return groups.map((group) => {
    const head = REQUEST_LINE.exec(group.lines[0]);
    const body = group.lines
      .slice(1)
      .filter((line) => !COMMENT_LINE.test(line))
      .join('\n')
      .trim();
    const request = head && { method: head[2].toUpperCase(), path: head[4].trim().replace(/^\/*/, '/'), body };
    return { text: group.lines.join('\n'), start: group.start, request };
  });
}

/**
 * A comment belongs to the request below it, and an empty line to the one above.
 * @param {Block[]} blocks
 * @param {number} cursor
 */
export function blockAt(blocks, cursor) {
  const at = blocks.findLastIndex((block) => block.start <= cursor);
  const { text, start, request } = blocks[at];
  const rest = text.slice(text.lastIndexOf('\n', cursor - start - 1) + 1).split('\n');
  const isHeading = COMMENT_LINE.test(rest[0]) && rest.every((line) => COMMENT_LINE.test(line) || !line.trim());
  return (isHeading || !request ? blocks[at + 1] : undefined) ?? blocks[at];
}

/** @param {Request} request */
export function textOfRequest({ method, path, body }) {
  return `${method} ${path}${body && `\n${body}`}`;
}

/** @param {Request} request */
function routeOf({ path }) {
  return path.split('?')[0].replace(/\/+$/, '');
}

/** Whether its body is one JSON value a line. @param {Request} request */
export function isLineDelimited(request) {
  return /\/(_bulk|_msearch(\/template)?)$/.test(routeOf(request));
}

/** The body as it is sent, and its type. @param {Request} request */
export function payloadOf(request) {
  if (/^\/https?:\/\//i.test(request.path))
    throw new Error('Give a path, such as /_cat/indices. Requests go to this cluster only.');
  const hasLines = request.body !== '' && isLineDelimited(request);
  return hasLines
    ? { body: `${request.body}\n`, type: 'application/x-ndjson' }
    : { body: request.body, type: 'application/json' };
}

/** A browser sends no body with GET. @param {Request} request */
export function browserMethod(request) {
  if (!request.body || !['GET', 'HEAD'].includes(request.method)) return request.method;
  if (request.method === 'GET' && READS.test(routeOf(request))) return 'POST';
  throw new Error(
    `A browser cannot send a body with ${request.method}, and POST might change something at this path. ` +
      'Remove the body, or write POST.',
  );
}

/** @param {Request} request */
export function isDestructive(request) {
  if (request.method === 'DELETE') return !/^\/(_search\/(scroll|point_in_time)|_pit)(\/|$)/.test(routeOf(request));
  const loses =
    /\/(_delete_by_query|_close)$/.test(routeOf(request)) || /"(remove_index|accept_data_loss)"/.test(request.body);
  return loses && request.method !== 'GET';
}
