// Forms, and what is shown over a page.

import { fill, h } from "./dom.js";
import { button, failure } from "./parts.js";

/** It closes on Escape, and when its page is left. @param {string} title @param {Child} content @param {string} [kind] */
export function dialog(title, content, kind) {
  const element = h("dialog", { class: kind, "aria-label": title }, h("h2", {}, title), content);
  element.onclose = () => element.remove();
  element.append(button("Close", () => element.close(), "close"));
  document.querySelector("main")?.append(element);
  element.showModal();
  return element;
}

/**
 * A form that is sent once at a time, and keeps what was typed if that fails.
 * @param {string} verb @param {() => Promise<Child | void>} submit may return what to tell @param {Child[]} fields
 */
export function form(verb, submit, ...fields) {
  const outcome = h("div", { role: "status" });
  const send = h("button", { class: "primary" }, verb);
  async function onsubmit(/** @type {SubmitEvent} */ event) {
    event.preventDefault();
    if (send.ariaDisabled === "true") return;
    send.ariaDisabled = "true";
    fill(outcome);
    const told = await submit().then((text) => (text ? h("div", { class: "notice good" }, text) : null), failure);
    fill(outcome, told);
    send.ariaDisabled = "false";
  }
  return h("form", { class: "stack", onsubmit }, fields, outcome, h("div", { class: "actions" }, send));
}

/** Reads lines of NAME=VALUE. @param {string} text @param {string} what */
export function pairs(text, what) {
  return text.split("\n").filter((line) => line.trim()).map((line) => {
    const at = line.indexOf("=");
    if (at < 1) throw new Error(`write each ${what} as NAME=VALUE, unlike "${line}"`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
}
