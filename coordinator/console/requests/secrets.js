// Keeping secrets out of what the browser stores. A body that may have one is left out whole: it need not be JSON
// that parses, so cutting the secret out of it could miss.

/** @typedef {import('./parse.js').Request} Request */

const WORDS =
  'pass(?:w|phrase|(?![a-z]))|pwd|secret|credential|authorization|cookie|token(?!izer|_chars)|' +
  '(?:api|access|account|private)[-_. ]?key';
/** A name with one of the words, as in `"password":`, `secret_key=` or `X-Api-Key:`. */
const NAMED = new RegExp(`(?:${WORDS})[\\w.-]{0,40}["'\\\\]{0,4}\\s*[:=]`, 'i');
const OTHERS = /:\/\/[^\s/@"]*@|\b(?:Basic|Bearer|ApiKey) +[\w+/=.-]{8}|PRIVATE KEY|"headers"\s*:|\s(?:-u|--user)\b/;

/** @param {string} text */
export function holdsSecret(text) {
  return NAMED.test(text) || OTHERS.test(text);
}

/** @param {string} text */
function decoded(text) {
  return text.replace(/%([0-9a-f]{2})/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
}

/** @param {Request} request @returns {Request} */
export function withoutSecrets({ method, path, body }) {
  const [, route = '', query = ''] = /^([^?]*)(.*)$/s.exec(path) ?? [];
  const isAboutLogins = /\/_security\/api\/(internalusers|account)/.test(decoded(route));
  return {
    method,
    path: (holdsSecret(decoded(route)) ? '/' : route) + (holdsSecret(decoded(query)) ? '' : query),
    body: isAboutLogins || holdsSecret(body) ? '' : body,
  };
}
