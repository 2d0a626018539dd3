// A request as a command for a POSIX shell.

import { urlOf } from '../lib/api.js';
import { payloadOf } from './parse.js';

/** Within single quotes nothing is special but the quote. @param {string} text */
function quoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** With a user, curl asks for the password. @param {import('./parse.js').Request} request @param {string} user */
export function curlOf(request, user) {
  const [{ body, type }, url] = [payloadOf(request), urlOf(request.path).href];
  const method = request.method === 'HEAD' ? '--head' : `-X ${request.method}`;
  const first = ['curl', /[[\]{}]/.test(url) && '--globoff', user && `-u ${quoted(user)}`, method, quoted(url)]
    .filter(Boolean)
    .join(' ');
  // Unlike -d, --data-raw does not read the file that a body starting with @ names.
  return body ? [first, `-H ${quoted(`Content-Type: ${type}`)}`, `--data-raw ${quoted(body)}`].join(' \\\n  ') : first;
}
