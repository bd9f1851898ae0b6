import { Chart } from "../chart.js";
import { h, patch } from "../dom.js";
import { bytes, count, roughly, sentence } from "../format.js";
import { noteThroughput } from "../history.js";
import { live } from "../live.js";
import { empty, figure, heading, section, topicLink } from "../parts.js";
import { Table } from "../table.js";

const busiest = 10;
const perSecond = (/** @type {number} */ n) => `${bytes(n)}/s`;

/** @param {View} view */
export function overview({ signal }) {
  const health = h("div", { class: "stack" });
  return [
    heading("Overview"),
    live({ path: "cluster", every: 5000, signal }, (/** @type {Cluster} */ cluster) => patch(health, verdict(cluster), figures(cluster)), health),
    throughput(signal),
  ];
}

/** @param {Cluster} cluster */
function verdict({ cluster, health: { healthy, problems, warnings } }) {
  const list = (/** @type {string[]} */ lines, /** @type {string} */ kind) => lines.length > 0 && h("ul", { class: kind }, lines.map((line) => h("li", {}, sentence(line))));
  return h("div", { class: `notice ${healthy ? "good" : "bad"}`, role: "status" },
    h("strong", {}, healthy ? "The cluster is healthy" : "The cluster needs attention"), h("small", {}, `id ${cluster}`), list(problems, ""), list(warnings, "note"));
}

/** @param {Cluster} cluster */
function figures({ nodes, controller, health, topics, partitions }) {
  const troubled = health.offline_partitions.length + health.under_min_isr_partitions.length + health.under_replicated_partitions.length;
  return h("dl", { class: "figures" },
    figure("Nodes up", `${nodes.filter((node) => node.up).length} of ${nodes.length}`, controller < 0 ? "no controller" : `node ${controller} is the controller`),
    figure("Topics", count(topics), "with internal ones"),
    figure("Partitions", count(partitions), troubled > 0 ? `${count(troubled)} not in sync` : "all in sync"),
    figure("Stored", bytes(nodes.reduce((sum, node) => sum + node.bytes, 0)), "with all replicas"));
}

/** @param {AbortSignal} signal */
function throughput(signal) {
  const volume = new Chart("Throughput", ["Written", "Read"], perSecond);
  const records = new Chart("Records", ["Written"], (n) => `${roughly(n)}/s`);
  let measured = false;
  /** @type {Table<Flow & {topic: string}>} */
  const table = new Table({
    name: "Busiest topics",
    none: () => empty(measured ? "No traffic right now" : "Measuring…", "Topics appear here while clients write or read them."),
    columns: [
      { title: "Topic", value: (t) => t.topic, cell: (t) => topicLink(t.topic) },
      { title: "Records written", kind: "number", value: (t) => t.records_in, cell: (t) => `${roughly(t.records_in)}/s` },
      { title: "Written", kind: "number", value: (t) => t.bytes_in, cell: (t) => perSecond(t.bytes_in) },
      { title: "Read", kind: "number", value: (t) => t.bytes_out, cell: (t) => perSecond(t.bytes_out) },
    ],
  });
  function show(/** @type {Throughput} */ counts) {
    const { totals, topics } = noteThroughput(counts);
    measured = totals.length > 0;
    const load = (/** @type {Flow} */ flow) => flow.bytes_in + flow.bytes_out;
    volume.show(totals.map(([at, written, read]) => [at, written, read]));
    records.show(totals.map(([at, , , written]) => [at, written]));
    table.show(topics.filter(load).sort((a, b) => load(b) - load(a)).slice(0, busiest));
  }
  return live({ path: "traffic", every: 2000, signal }, show, h("div", { class: "pair" }, volume.element, records.element), section("Busiest topics", table.element));
}
