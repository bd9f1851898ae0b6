// The record browser. What it looks for is in the page's address, which can be passed on.

import { findRecords } from "../api.js";
import { fill, h, patch } from "../dom.js";
import { bytes, count, several, time } from "../format.js";
import { glance } from "../payload.js";
import { button, empty, failure, field, route, select } from "../parts.js";
import { Table } from "../table.js";
import { inspect } from "./record.js";

/** @typedef {{from: string, partition: string, search: string, count: string}} Wanted */

/** A tail that nobody looks at stops after so long. It holds a connection, and keeps its session alive. */
const maxUnseen = 5 * 60_000;
const starts = { newest: "Newest", start: "Oldest", offset: "From an offset", time: "From a time", live: "Live tail" };

/** @param {KafkaRecord} a @param {KafkaRecord} b */
const byTime = (a, b) => a.timestamp - b.timestamp || a.offset - b.offset || a.partition - b.partition;

/** @param {View} view */
export function records({ name, query, signal }) {
  let reading = new AbortController();
  /** @type {() => Child} */
  let none = () => null;
  const status = h("span", { role: "status" });
  const problem = h("div");
  const stop = button("Stop", () => reading.abort());
  const table = recordsTable(name, () => none());
  const controls = controlsFor(query, find);

  async function find() {
    reading.abort();
    const own = (reading = new AbortController());
    const wanted = controls.wanted();
    history.replaceState(null, "", `${route("topics", name)}?${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value))}`);
    /** @type {Found} */
    let found = { records: [], scanned: 0, matched: 0, skipped: 0, short: false, done: false };
    let begun = false;
    const draw = (/** @type {boolean} */ running) => {
      none = () => (running && !begun ? empty("Reading…") : nothing(wanted, running, found.done));
      stop.hidden = !running;
      patch(status, progress(wanted, found, running));
      table.show(found.records);
    };
    fill(problem);
    draw(true);
    try {
      for await (const more of findRecords({ topic: name, ...wanted }, AbortSignal.any([signal, own.signal]))) {
        const all = [...more.records, ...found.records]; // a tail has them as they came
        if (wanted.from !== "live") all.sort((a, b) => (wanted.from === "newest" ? byTime(b, a) : byTime(a, b)));
        found = { ...more, records: all.slice(0, Number(wanted.count)) };
        begun = true;
        draw(true);
      }
    } catch (error) {
      if (!own.signal.aborted) fill(problem, failure(error));
    }
    if (own === reading) draw(false);
  }

  let unseen = 0;
  function onVisibility() {
    clearTimeout(unseen);
    if (document.hidden && controls.wanted().from === "live") unseen = setTimeout(() => reading.abort(), maxUnseen);
  }
  document.addEventListener("visibilitychange", onVisibility, { signal });
  document.addEventListener("changed", () => controls.wanted().from === "newest" && find(), { signal });
  find();
  return h("div", { class: "stack" }, controls.element, problem, h("div", { class: "progress" }, status, stop), table.element);
}

/** @param {URLSearchParams} query @param {() => void} find */
function controlsFor(query, find) {
  const given = query.get("from") ?? "newest";
  const start = select(starts, given.startsWith("@") ? "time" : /^\d+$/.test(given) ? "offset" : given);
  const offset = h("input", { type: "number", min: 0, value: start.value === "offset" ? given : 0 });
  const since = start.value === "time" ? time(Number(given.slice(1))) : time(Date.now() - 3_600_000);
  const when = h("input", { type: "datetime-local", step: 1, value: since.slice(0, 19) });
  const partition = h("input", { type: "number", min: 0, placeholder: "all", value: query.get("partition") ?? "" });
  const search = h("input", { type: "search", placeholder: "Text in a key, a value or a header", value: query.get("search") ?? "" });
  const most = select({ 50: "50", 200: "200", 1000: "1,000" }, query.get("count"));
  const fields = { offset: field("Offset", offset), time: field("Time", when) };
  const reveal = () => Object.entries(fields).forEach(([kind, element]) => (element.hidden = start.value !== kind));
  reveal();
  start.onchange = most.onchange = () => (reveal(), find());
  const onsubmit = (/** @type {SubmitEvent} */ event) => (event.preventDefault(), find());
  return {
    element: h("form", { class: "controls", onsubmit },
      field("Show", start), fields.offset, fields.time, field("Partition", partition), field("Search", search), field("At most", most), h("button", {}, "Find")),
    /** @returns {Wanted} */
    wanted: () => ({
      from: { offset: offset.value || "0", time: `@${Math.max(+new Date(when.value) || 0, 0)}` }[start.value] ?? start.value,
      partition: partition.value,
      search: search.value,
      count: most.value,
    }),
  };
}

/** @param {Wanted} wanted @param {Found} found @param {boolean} running */
function progress(wanted, { records, scanned, matched, skipped, short, done }, running) {
  const state = running ? (wanted.from === "live" ? "Live" : "Reading") : !done && "Stopped";
  return [
    state,
    `${several(records.length, "record")} shown`,
    (wanted.search || wanted.from === "live") && `${count(scanned)} read`,
    wanted.search && several(matched, "match", "matches"),
    skipped > 0 && `${several(skipped, "partition")} left out for lack of a leader`,
    short && "it looked back only so far; try from a time",
  ].filter(Boolean).join(" · ");
}

/** @param {Wanted} wanted @param {boolean} running @param {boolean} done */
function nothing(wanted, running, done) {
  if (running) return wanted.from === "live" ? empty("Waiting for records", "New ones appear here once they are committed.") : empty("Reading…");
  if (!done) return empty("No records were read");
  if (wanted.search) return empty("Nothing matches", "The search ignores case, and looks in keys, values and headers.");
  if (wanted.from !== "newest" && wanted.from !== "start") return empty("No records from there on", "Try an earlier offset or time.");
  return empty("No records here", "Produce one with the button above. Open and aborted transactions are not shown.");
}

/** @param {string} topic @param {() => Child} none @returns {Table<KafkaRecord>} */
const recordsTable = (topic, none) => new Table({
  name: "Records",
  none,
  columns: [
    {
      title: "Time",
      value: (r) => r.timestamp,
      cell: (r) => h("button", { class: "link", "aria-label": `Open offset ${r.offset} of partition ${r.partition}`, onclick: () => inspect(topic, r) }, time(r.timestamp)),
    },
    { title: "Partition", kind: "number", value: (r) => r.partition, cell: (r) => r.partition },
    { title: "Offset", kind: "number", value: (r) => r.offset, cell: (r) => r.offset },
    { title: "Key", kind: "clip", value: (r) => atob(r.key ?? ""), cell: (r) => glance(r.key, r.cut) },
    { title: "Value", kind: "clip", value: (r) => atob(r.value ?? ""), cell: (r) => glance(r.value, r.cut) },
    { title: "Size", kind: "number", value: (r) => r.bytes, cell: (r) => bytes(r.bytes) },
  ],
});
