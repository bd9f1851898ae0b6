import { h } from "../dom.js";
import { duration, unknown } from "../format.js";
import { live } from "../live.js";
import { badge, code, empty, heading, nodeLink } from "../parts.js";
import { Table } from "../table.js";

const maxNamed = 3;

/** @param {Transaction} t */
const age = (t) => (t.began === null || t.state.startsWith("Complete") ? null : Date.now() - +new Date(t.began));

/** @param {Transaction} t */
function written({ partitions }) {
  const names = partitions.slice(0, maxNamed).map((p) => `${p.topic}-${p.partition}`).join(", ");
  return partitions.length > maxNamed ? `${names} and ${partitions.length - maxNamed} more` : names;
}

/** @param {View} view */
export function transactions({ signal }) {
  /** @type {Table<Transaction>} */
  const table = new Table({
    name: "Transactions",
    filter: true,
    none: () => empty("No transactions", "A producer that has a ", code("transactional.id"), " appears here once it has started."),
    columns: [
      { title: "Transactional id", value: (t) => t.id },
      { title: "State", value: (t) => t.state, cell: (t) => badge(t.state, age(t) !== null ? "warn" : t.state === "CompleteCommit" ? "good" : "plain") },
      { title: "Open for", kind: "number", value: age, cell: (t) => (age(t) === null ? unknown : duration(age(t) ?? 0)) },
      { title: "Time-out", kind: "number", value: (t) => t.timeout_ms, cell: (t) => duration(t.timeout_ms) },
      { title: "Partitions", value: written },
      { title: "Producer", value: (t) => `${t.producer_id}, epoch ${t.producer_epoch}` },
      { title: "Coordinator", value: (t) => t.coordinator, cell: (t) => nodeLink(t.coordinator) },
    ],
  });
  const show = (/** @type {Transaction[]} */ all) => table.show(all.sort((a, b) => (age(b) ?? -Infinity) - (age(a) ?? -Infinity) || 0));
  const advice = h("p", { class: "note" }, "An open transaction holds back consumers that read committed records. ", code("odradek txn abort"), " ends one.");
  return [heading("Transactions"), live({ path: "transactions", every: 3000, signal }, show, table.element, advice)];
}
