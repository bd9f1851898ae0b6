import { h } from "../dom.js";
import { bytes, unknown } from "../format.js";
import { live } from "../live.js";
import { badge, bar, empty, heading, nodeLink, section } from "../parts.js";
import { changedFirst, settingsTable } from "../settings.js";
import { Table } from "../table.js";

/** @typedef {ClusterNode & NodeHealth & {leads: boolean}} Row */

/** @param {View} view */
export function nodes({ signal }) {
  /** @type {Table<Row>} */
  const table = new Table({
    name: "Nodes",
    none: () => empty("No nodes"),
    columns: [
      { title: "Node", value: (n) => n.node, cell: (n) => (n.broker ? nodeLink(n.node) : n.node) },
      { title: "State", value: (n) => Number(n.up), cell: state },
      { title: "Roles", value: (n) => [n.broker && "broker", n.leads ? "controller" : n.voter && "voter"].filter(Boolean).join(", ") },
      { title: "Address", kind: "code", value: (n) => n.address },
      { title: "Rack", value: (n) => n.rack },
      { title: "Leaders", kind: "number", value: (n) => n.leaders },
      { title: "Replicas", kind: "number", value: (n) => n.replicas },
      { title: "Stored", kind: "number", value: (n) => n.bytes, cell: (n) => bytes(n.up ? n.bytes : null) },
      { title: "Safe to restart", value: (n) => n.risks.length, cell: (n) => (n.safe_to_restart ? "Yes" : ["No", n.risks.map((risk) => h("small", {}, risk))]) },
    ],
  });
  const show = (/** @type {Cluster} */ cluster) =>
    table.show(cluster.nodes.map((n, i) => ({ ...n, ...cluster.health.nodes[i], leads: n.node === cluster.controller })));
  return [heading("Nodes"), live({ path: "cluster", every: 5000, signal }, show, table.element), disks(signal)];
}

/** @param {Row} n */
const state = (n) => [
  !n.up ? badge("down", "bad") : n.in_sync ? badge("up", "good") : badge("catching up", "warn"),
  n.drained && badge("drained", "warn"),
  n.cordoned && badge("cordoned", "warn"),
];

/** @param {AbortSignal} signal */
function disks(signal) {
  /** @type {Table<Disk>} */
  const table = new Table({
    name: "Disks",
    none: () => empty("No broker reports a disk"),
    columns: [
      { title: "Node", value: (d) => d.node, cell: (d) => nodeLink(d.node) },
      {
        title: "State",
        value: (d) => d.state,
        cell: (d) => [badge(d.state, d.state === "online" ? "good" : "bad"), d.cordoned && badge("cordoned", "warn"), d.reason && h("small", {}, d.reason)],
      },
      { title: "Directory", kind: "code", value: (d) => d.path },
      { title: "Replicas", kind: "number", value: (d) => d.partitions },
      { title: "Volume", value: (d) => d.usable_bytes, cell: room },
    ],
  });
  return section("Disks", live({ path: "disks", every: 5000, signal }, (/** @type {Disk[]} */ all) => table.show(all), table.element));
}

/** @param {Disk} disk */
function room({ total_bytes: total, usable_bytes: free }) {
  if (total === null || free === null) return unknown;
  return bar(total - free, total, `${bytes(free)} free of ${bytes(total)}`, free < total / 10 ? "bad" : undefined);
}

/** @param {View} view */
export function node({ name, signal }) {
  const table = settingsTable();
  const show = (/** @type {Setting[]} */ settings) => table.show(changedFirst(settings));
  return [heading(`Node ${name}`, { parent: "Nodes" }), live({ path: "node", params: { id: name }, every: 10_000, signal }, show, table.element)];
}
