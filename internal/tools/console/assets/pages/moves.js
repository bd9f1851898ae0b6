import { h, patch } from "../dom.js";
import { bytes, count } from "../format.js";
import { live } from "../live.js";
import { badge, bar, code, empty, figure, heading, nodeLink, section, topicLink } from "../parts.js";
import { Table } from "../table.js";

/** @param {number} copied @param {number} all */
const progress = (copied, all) => bar(copied, all, `${bytes(Math.min(copied, all))} of ${bytes(all)}`);

/** @param {View} view */
export function moves({ signal }) {
  const summary = h("dl", { class: "figures" });
  /** @type {Table<Move>} */
  const table = new Table({
    name: "Moves between nodes",
    none: () => empty("No partition is moving", code("odradek cluster balance"), " evens the nodes out, and its moves appear here."),
    columns: [
      { title: "Topic", value: (m) => m.topic, cell: (m) => topicLink(m.topic) },
      { title: "Partition", kind: "number", value: (m) => m.partition, cell: (m) => m.partition },
      { title: "From nodes", value: (m) => m.from.join(", ") },
      { title: "To nodes", value: (m) => m.to.join(", ") },
      { title: "Copied", value: (m) => m.copied_bytes / (m.bytes || 1), cell: (m) => progress(m.copied_bytes, m.bytes) },
      { title: "State", value: (m) => m.blocker ?? "", cell: (m) => (m.blocker ? [badge("blocked", "bad"), h("small", {}, m.blocker)] : badge("copying", "good")) },
    ],
  });
  function show(/** @type {Move[]} */ all) {
    const left = all.reduce((sum, m) => sum + Math.max(m.bytes - m.copied_bytes, 0), 0);
    patch(summary, all.length > 0 && [figure("Moving", count(all.length)), figure("Blocked", count(all.filter((m) => m.blocker).length)), figure("Left to copy", bytes(left))]);
    table.show(all);
  }
  return [heading("Moves"), live({ path: "moves", every: 2000, signal }, show, summary, section("Between nodes", table.element), betweenDisks(signal))];
}

/** @param {AbortSignal} signal */
function betweenDisks(signal) {
  /** @type {Table<NonNullable<Disk["moves"]>[number] & {node: number, path: string}>} */
  const table = new Table({
    name: "Moves between disks",
    none: () => empty("No replica is moving", code("odradek cluster disks move"), " takes replicas to another directory of their node."),
    columns: [
      { title: "Topic", value: (m) => m.topic, cell: (m) => topicLink(m.topic) },
      { title: "Partition", kind: "number", value: (m) => m.partition, cell: (m) => m.partition },
      { title: "Node", value: (m) => m.node, cell: (m) => nodeLink(m.node) },
      { title: "To directory", kind: "code", value: (m) => m.path },
      { title: "Copied", kind: "number", value: (m) => m.copied_bytes, cell: (m) => bytes(m.copied_bytes) },
      { title: "Offsets behind", kind: "number", value: (m) => m.offset_lag },
    ],
  });
  const show = (/** @type {Disk[]} */ disks) => table.show(disks.flatMap(({ node, path, moves }) => (moves ?? []).map((move) => ({ ...move, node, path }))));
  return section("Between disks", live({ path: "disks", every: 2000, signal }, show, table.element));
}
