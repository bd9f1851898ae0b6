// Keeps a part of a page up to date.

import { get } from "./api.js";
import { h, patch } from "./dom.js";
import { failure, statusOf } from "./parts.js";

/** A slow answer is asked for less often, so that a page takes at most this share of a node's time. */
const duty = 0.1;

/**
 * Asks again and again while the page is in view, and gives each answer to show.
 * @template T
 * @param {{path: string, params?: import("./api.js").Params, every: number, signal: AbortSignal}} source
 * @param {(answer: T) => void} show
 * @param {Child[]} content what show draws in
 */
export function live({ path, params, every, signal }, show, ...content) {
  const state = h("div", {}, h("p", { class: "loading", role: "status" }, "Loading…"));
  const body = h("div", { class: "stack", hidden: true }, content);
  let timer = 0;
  let latest = 0;

  async function refresh() {
    clearTimeout(timer);
    if (signal.aborted || document.hidden) return;
    const turn = ++latest;
    const began = performance.now();
    const outcome = await get(path, params, signal).then((answer) => ({ answer }), (error) => ({ error }));
    if (signal.aborted || turn !== latest) return;
    if ("answer" in outcome) {
      body.hidden = false;
      patch(state);
      show(outcome.answer);
    } else {
      body.hidden ||= [403, 404].includes(statusOf(outcome.error));
      patch(state, failure(outcome.error, body.hidden ? "" : "What is below may be out of date."));
    }
    const pause = Math.min(Math.max(every, (performance.now() - began) / duty), 30_000);
    if ("answer" in outcome || statusOf(outcome.error) !== 403) timer = setTimeout(refresh, pause); // each refusal is logged
  }

  document.addEventListener("visibilitychange", refresh, { signal });
  document.addEventListener("changed", refresh, { signal });
  refresh();
  return h("div", { class: "stack" }, state, body);
}

/** Has every live part ask again at once. */
export const changed = () => document.dispatchEvent(new Event("changed"));
