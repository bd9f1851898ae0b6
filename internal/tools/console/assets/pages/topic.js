import { h, patch } from "../dom.js";
import { bytes, count } from "../format.js";
import { live } from "../live.js";
import { badge, button, empty, figure, heading, nodeLink, route } from "../parts.js";
import { changedFirst, settingsTable } from "../settings.js";
import { Table } from "../table.js";
import { produce } from "./produce.js";
import { records } from "./records.js";

const tabs = { records: "Records", partitions: "Partitions", settings: "Settings" };

/** @param {View} view */
export function topic(view) {
  const { name, query, signal } = view;
  const tab = Object.keys(tabs).find((tab) => tab === query.get("tab")) ?? "records";
  const summary = h("dl", { class: "figures" });
  const partitions = partitionsTable(name);
  const settings = settingsTable();
  const content = h("div", { class: "stack" }, tab === "partitions" && partitions.element, tab === "settings" && settings.element);
  function show(/** @type {Topic} */ topic) {
    patch(summary, figures(topic));
    partitions.show(topic.partitions);
    settings.show(changedFirst(topic.settings ?? []));
    if (!content.hasChildNodes()) content.append(records(view)); // once the topic is known to be there
  }
  const links = Object.entries(tabs).map(([to, title]) => h("a", { href: `${route("topics", name)}?tab=${to}`, "aria-current": to === tab && "page" }, title));
  return [
    heading(name, { parent: "Topics", actions: button("Produce", () => produce(name), "primary") }),
    live({ path: "topic", params: { name }, every: 5000, signal }, show, summary, h("nav", { class: "tabs", "aria-label": "Topic" }, links), content),
  ];
}

/** @param {Partition} p */
const span = (p) => (p.end_offset === null || p.start_offset === null ? null : p.end_offset - p.start_offset);

/** @param {Topic} topic */
function figures({ partitions, settings }) {
  const sum = (/** @type {(p: Partition) => number | null} */ of) =>
    partitions.every((p) => of(p) === null) ? null : partitions.reduce((total, p) => total + (of(p) ?? 0), 0);
  const lagging = partitions.filter((p) => p.leader < 0 || p.isr.length < p.replicas.length).length;
  const setting = (/** @type {string} */ name) => settings?.find((s) => s.name === name)?.value;
  return [
    figure("Partitions", count(partitions.length), lagging > 0 ? `${count(lagging)} not in sync` : "all in sync"),
    figure("Replicas", partitions[0].replicas.length, settings && `min.insync.replicas is ${setting("min.insync.replicas")}`),
    figure("Offsets", count(sum(span)), "from start to end"),
    figure("Size of one copy", bytes(sum((p) => p.bytes)), settings && `cleanup.policy is ${setting("cleanup.policy")}`),
  ];
}

/** @param {string} name @returns {Table<Partition>} */
const partitionsTable = (name) => new Table({
  name: "Partitions",
  none: () => empty("No partitions"),
  columns: [
    {
      title: "Partition",
      value: (p) => p.partition,
      cell: (p) => h("a", { href: `${route("topics", name)}?partition=${p.partition}`, title: "Show its records" }, p.partition),
    },
    { title: "Leader", value: (p) => p.leader, cell: (p) => (p.leader < 0 ? badge("none", "bad") : nodeLink(p.leader)) },
    {
      title: "Replicas",
      value: (p) => p.isr.length - p.replicas.length,
      cell: (p) => p.replicas.map((id) => (p.isr.includes(id) ? badge(String(id), "good") : badge(`${id} out of sync`, "warn"))),
    },
    { title: "Start", kind: "number", value: (p) => p.start_offset },
    { title: "End", kind: "number", value: (p) => p.end_offset },
    { title: "Size", kind: "number", value: (p) => p.bytes, cell: (p) => bytes(p.bytes) },
  ],
});
