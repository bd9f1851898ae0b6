// The bytes of a key or a value, as JSON, as text or in hex.

import { fill, h } from "./dom.js";
import { button } from "./parts.js";

/** More than this is shown without colours, which would make the page slow. */
const maxTokens = 20_000;

/** @param {string} base64 */
const bytesOf = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));

/** Gives undefined unless they are UTF-8, of which the last character may be cut. @param {Uint8Array} data @param {boolean} cut */
function textOf(data, cut) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data, { stream: cut });
  } catch {
    return undefined;
  }
}

/** @param {Uint8Array} data */
const hex = (data) => Array.from(data, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

/** @param {Uint8Array} data */
function hexDump(data) {
  return Array.from({ length: Math.ceil(data.length / 16) }, (_, i) => {
    const line = data.subarray(16 * i, 16 * i + 16);
    return `${(16 * i).toString(16).padStart(6, "0")}  ${hex(line).padEnd(47)}  ${String.fromCharCode(...line).replace(/[^ -~]/g, ".")}`;
  }).join("\n");
}

/** @param {string} text */
function isJSON(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

/** Lays out the tokens as they are. To parse and print would round large numbers and drop repeated names. @param {string} text */
function indented(text) {
  const tokens = text.match(/"(?:[^"\\]+|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g) ?? [];
  let depth = 0;
  const newline = (/** @type {number} */ step) => `\n${"  ".repeat(Math.min((depth += step), 40))}`;
  const pieces = tokens.map((token, i) => {
    if (token === "{" || token === "[") return token + newline(1);
    if (token === "}" || token === "]") return newline(-1) + token;
    if (token === ",") return token + newline(0);
    if (token === ":") return ": ";
    const kind = tokens[i + 1] === ":" ? "name" : token.startsWith('"') ? "string" : "literal";
    return tokens.length > maxTokens ? token : h("span", { class: kind }, token);
  });
  return tokens.length > maxTokens ? pieces.join("") : pieces;
}

/** Gives one line. @param {string | null} base64 @param {boolean} cut */
export function glance(base64, cut) {
  if (!base64) return h("i", {}, base64 === null ? "null" : "empty");
  const data = bytesOf(base64);
  return textOf(data, cut)?.replace(/\s+/g, " ") ?? [h("i", {}, "hex "), hex(data.subarray(0, 256))];
}

/** Offers the views that fit, and begins with the best. @param {string} title @param {string | null} base64 @param {boolean} cut */
export function payload(title, base64, cut) {
  const shown = h("pre", { tabindex: 0 }, glance(base64, cut));
  const data = bytesOf(base64 ?? "");
  const text = textOf(data, cut);
  /** @type {Record<string, () => Child>} */
  const views = { ...(text && isJSON(text) && { JSON: () => indented(text) }), ...(text && { Text: () => text }), ...(base64 && { Hex: () => hexDump(data) }) };
  const choices = Object.keys(views).map((name) => button(name, () => choose(name)));
  function choose(/** @type {string} */ name) {
    fill(shown, views[name]());
    shown.className = name.toLowerCase();
    for (const choice of choices) choice.ariaPressed = String(choice.textContent === name);
  }
  choices[0]?.click();
  return h("section", { class: "payload", "aria-label": title }, h("header", {}, h("h3", {}, title), h("div", { class: "choices" }, choices)), shown);
}
