// Asking before something is done, and saying that it was.

import { fill, h } from './dom.js';
import { button, messageOf } from './widgets.js';

/** @typedef {import('./dom.js').Child} Child */

const toasts = h('div', { class: 'toasts', role: 'status' });
document.body.append(toasts);

/** @param {string} text */
export function toast(text) {
  const line = h('p', null, text);
  toasts.replaceChildren(line);
  setTimeout(() => line.remove(), 5000);
}

/**
 * A modal dialog. The browser keeps focus within it, and gives it back.
 * @param {string} title
 * @param {Child[]} children
 */
export function show(title, ...children) {
  const dialog = h('dialog', { 'aria-label': title }, h('h2', null, title), children);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Does `action` if the user agrees. A failure is shown in the dialog, which stays open for another try.
 * @param {{title: string, body: Child, verb: string, isHarmless?: boolean}} question
 * @param {() => unknown} action
 */
export function ask({ title, body, verb, isHarmless }, action) {
  const failure = h('div', { role: 'alert' });
  const agree = h('button', { class: `button ${isHarmless ? 'primary' : 'danger'}` }, verb);
  // Enter, pressed once too often, must destroy nothing.
  const decline = button('Cancel', () => dialog.close(), { autofocus: !isHarmless });
  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (agree.ariaDisabled) return;
    agree.ariaDisabled = 'true';
    try {
      await action();
      dialog.close();
    } catch (error) {
      if (dialog.open) fill(failure, h('p', { class: 'notice red' }, messageOf(error)));
      else toast(messageOf(error));
      agree.ariaDisabled = null;
    }
  }
  const dialog = show(title, h('form', { onsubmit }, body, failure, h('footer', null, decline, agree)));
}

/** @param {string} text @param {string} what */
export async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    toast(`Copied ${what}.`);
  } catch {
    // Over plain HTTP a page has no clipboard, but on localhost.
    const box = h('textarea', { readonly: true, rows: 8, 'aria-label': what }, text);
    const dialog = show(
      `Copy ${what}`,
      box,
      h(
        'footer',
        null,
        button('Close', () => dialog.close()),
      ),
    );
    box.select();
  }
}
