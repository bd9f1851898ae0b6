import { Chart } from "../chart.js";
import { h, patch } from "../dom.js";
import { count, roughly, time } from "../format.js";
import { lagOf, noteLag } from "../history.js";
import { live } from "../live.js";
import { button, empty, figure, heading, nodeLink, section, topicLink } from "../parts.js";
import { Table } from "../table.js";
import { groupState } from "./groups.js";
import { reset } from "./reset.js";

/** @param {View} view */
export function group({ name, signal }) {
  const summary = h("dl", { class: "figures" });
  const chart = new Chart("Lag over time", ["Records"], roughly);
  const tables = { partitions: partitionsTable(), members: membersTable(), rebalances: rebalancesTable() };
  const action = button("Reset offsets", () => latest && reset(latest), "primary");
  action.disabled = true;
  /** @type {Group | undefined} */
  let latest;
  function show(/** @type {Group} */ g) {
    latest = g;
    const whole = g.partitions.every((p) => p.lag !== null);
    noteLag({ name, lag: whole ? g.lag : null });
    action.disabled = false;
    patch(summary, figure("State", groupState(g.state)), figure("Lag", count(g.lag), !whole && "or more, since a part is unknown"),
      figure("Members", count(g.members.length), g.assignor && `assigned by ${g.assignor}`), figure("Coordinator", ["node ", nodeLink(g.coordinator)]));
    chart.show(lagOf(name));
    tables.partitions.show(g.partitions);
    tables.members.show(g.members);
    tables.rebalances.show((g.rebalances ?? []).toReversed());
  }
  return [
    heading(name, { parent: "Groups", actions: action }),
    live({ path: "group", params: { name }, every: 2000, signal }, show, summary, chart.element,
      section("Partitions", tables.partitions.element), section("Members", tables.members.element), section("Last rebalances", tables.rebalances.element)),
  ];
}

/** @returns {Table<GroupPartition>} */
const partitionsTable = () => new Table({
  name: "Partitions",
  filter: true,
  none: () => empty("No offsets", "The group has committed none yet."),
  columns: [
    { title: "Topic", value: (p) => p.topic, cell: (p) => topicLink(p.topic) },
    { title: "Partition", kind: "number", value: (p) => p.partition, cell: (p) => p.partition },
    { title: "Committed", kind: "number", value: (p) => p.committed },
    { title: "End", kind: "number", value: (p) => p.end_offset },
    { title: "Lag", kind: "number", value: (p) => p.lag },
    { title: "Member", kind: "code", value: (p) => p.member },
  ],
});

/** @returns {Table<Member>} */
const membersTable = () => new Table({
  name: "Members",
  none: () => empty("No members", "No consumer of this group is running."),
  columns: [
    { title: "Member", kind: "code", value: (m) => m.id },
    { title: "Client", value: (m) => m.client_id },
    { title: "Instance", value: (m) => m.instance_id },
    { title: "Host", value: (m) => m.host },
    { title: "Partitions", kind: "number", value: (m) => m.partitions },
  ],
});

/** @returns {Table<Rebalance>} */
const rebalancesTable = () => new Table({
  name: "Rebalances",
  none: () => empty("No rebalances", "There has been none since its coordinator took the group over."),
  columns: [
    { title: "Time", value: (r) => time(r.time) },
    { title: "Epoch", kind: "number", value: (r) => r.epoch },
    { title: "Members", kind: "number", value: (r) => r.members },
    { title: "Cause", value: (r) => r.cause, cell: (r) => [r.cause, r.reason && h("small", {}, r.reason)] },
    { title: "Member", kind: "code", value: (r) => r.member },
  ],
});
