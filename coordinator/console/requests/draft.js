// The editor's text. It is whole while the page lives, and outlives a reload without its secrets.

import { load, save } from '../lib/store.js';
import { blocksOf, textOfRequest } from './parse.js';
import { holdsSecret, withoutSecrets } from './secrets.js';

const MOST_STORED = 200_000;
const WELCOME = `# Ctrl+Enter sends the request at the cursor.
GET /_cluster/health

GET /_cat/indices?v

# Write a document, and find it.
PUT /notes/_doc/1?refresh
{
  "@timestamp": "${new Date().toISOString()}",
  "text": "The tide turns at noon"
}

GET /notes/_search
{
  "query": { "match": { "text": "tide" } }
}
`;

const stored = load('draft', 'sessionStorage');
export const draft = { text: typeof stored === 'string' ? stored : WELCOME, cursor: 0 };

export function storeDraft() {
  const kept = blocksOf(draft.text.length > MOST_STORED ? '' : draft.text).map(({ text, request }) => {
    const safe = request ? textOfRequest(withoutSecrets(request)) : '';
    const isClean = !holdsSecret(text) && (!request || safe === textOfRequest(request));
    return isClean ? text : `${safe}\n# What may have been a secret was not kept.\n`;
  });
  save('draft', kept.join('\n'), 'sessionStorage');
}

/** Puts the cursor in a request, which is added unless it is there. It is not sent. @param {string} request */
export function openInEditor(request) {
  const same = blocksOf(draft.text).find((block) => block.request && textOfRequest(block.request) === request);
  const before = draft.text.trim() && `${draft.text.trimEnd()}\n\n`;
  draft.cursor = same?.start ?? before.length;
  if (!same) draft.text = `${before}${request}\n`;
  storeDraft();
}
