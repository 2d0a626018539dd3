// Building and updating elements. A string always becomes a text node: nothing here parses HTML.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * `key` is the element's identity among its siblings, for {@link patch}.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | null} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === 'function') Object.assign(element, { [name]: value });
    else if (typeof value === 'boolean' && !name.startsWith('aria-')) element.toggleAttribute(name, value);
    else if (value !== null && value !== undefined) set(element, name === 'key' ? 'data-key' : name, String(value));
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

/** @param {HTMLElement} element @param {string} name @param {string} value */
function set(element, name, value) {
  // The content security policy refuses the attribute, but not the property.
  if (name === 'style') element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child === null || child === undefined || child === false || child === '') return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/** Replaces what an element holds. @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodesOf(children));
}

/**
 * Makes an element hold the like of `children` by changing what differs, so that focus, selection and scrolling
 * outlive a poll. The children are a description: keep no reference to them, and give them no handler but `onclick`.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const wanted = nodesOf(children);
  const spare = Map.groupBy(parent.childNodes, identity);
  const kept = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    return old ? morph(old, node) : node;
  });
  for (const nodes of spare.values()) for (const node of nodes) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute('data-key') ?? ''}` : node.nodeName;
}

/** @param {Node} old @param {Node} model */
function morph(old, model) {
  if (old instanceof HTMLElement && model instanceof HTMLElement) {
    // Whether a <details> is open is the user's to say.
    for (const name of old.getAttributeNames())
      if (name !== 'open' && !model.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of model.attributes) if (old.getAttribute(name) !== value) set(old, name, value);
    old.onclick = model.onclick;
    patch(old, [...model.childNodes]);
    return old;
  }
  if (old.isEqualNode(model)) return old;
  old.parentNode?.replaceChild(model, old);
  return model;
}
