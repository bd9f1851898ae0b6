// The pieces that pages are made of.

import { Problem } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";

/** @param {string[]} segments */
export const route = (...segments) => `#/${segments.map(encodeURIComponent).join("/")}`;

/** @param {string} name */
export const topicLink = (name) => h("a", { href: route("topics", name) }, name);

/** @param {number} id */
export const nodeLink = (id) => h("a", { href: route("nodes", String(id)) }, id);

/** @param {string} title @param {{parent?: string, actions?: Child}} more */
export function heading(title, { parent, actions } = {}) {
  document.title = `${title} · Odradek`;
  const up = parent && h("a", { class: "up", href: route(parent.toLowerCase()) }, parent);
  return h("header", { class: "heading" }, h("div", {}, up, h("h1", { tabindex: -1 }, title)), h("div", { class: "actions" }, actions));
}

/** @param {string} title @param {Child[]} content */
export const section = (title, ...content) => h("section", { "aria-label": title }, h("h2", {}, title), content);

/** @param {string} text @param {"good" | "warn" | "bad" | "plain"} tone */
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

/** @param {string} label @param {Child} value @param {Child} [note] */
export const figure = (label, value, note) => h("div", {}, h("dt", {}, label), h("dd", {}, value), note && h("dd", { class: "note" }, note));

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/** @param {string} text @param {() => unknown} onclick @param {string} [kind] */
export const button = (text, onclick, kind) => h("button", { type: "button", class: kind, onclick }, text);

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export const field = (label, control, hint) => h("div", { class: "field" }, h("label", {}, h("span", {}, label), control), hint && h("small", {}, hint));

/** @param {Record<string, string>} choices by value @param {string | null} [chosen] */
export const select = (choices, chosen) =>
  h("select", {}, Object.entries(choices).map(([value, text]) => h("option", { value, selected: value === chosen }, text)));

/** @param {number} part @param {number} all @param {string} label @param {string} [tone] */
export const bar = (part, all, label, tone) => h("span", { class: "bar" }, h("progress", { class: tone, value: part, max: all || 1, "aria-label": label }), label);

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof Problem ? error.status : 0);

/** @param {unknown} error @param {string} [then] what the page does about it */
export function failure(error, then) {
  /** @type {Record<number, string>} */
  const titles = { 403: "Not allowed", 404: "Not found", 503: "No answer" };
  const message = sentence(error instanceof Error ? error.message : String(error));
  const denied = statusOf(error) === 403;
  return h("div", { class: `notice ${denied ? "warn" : "bad"}`, role: "alert" },
    h("strong", {}, titles[statusOf(error)] ?? "That did not work"),
    h("p", {}, message, " ", denied ? "The console acts under your own ACLs." : then));
}
