import { sparkline } from "../chart.js";
import { h, patch } from "../dom.js";
import { forgetAllBut, lagOf, noteLag } from "../history.js";
import { live } from "../live.js";
import { badge, code, empty, heading, route } from "../parts.js";
import { Table } from "../table.js";

/** @param {string} state */
export const groupState = (state) => badge(state, state === "Stable" ? "good" : state === "Empty" ? "plain" : "warn");

/** @param {View} view */
export function groups({ signal }) {
  /** @type {Table<GroupLine>} */
  const table = new Table({
    name: "Groups",
    filter: true,
    none: () => empty("No groups", "One appears when a consumer joins it, as with ", code("odradek consume TOPIC --group NAME"), "."),
    columns: [
      { title: "Group", value: (g) => g.name, cell: (g) => h("a", { href: route("groups", g.name) }, g.name) },
      { title: "State", value: (g) => g.state, cell: (g) => groupState(g.state) },
      { title: "Protocol", value: (g) => g.type },
      { title: "Members", kind: "number", value: (g) => g.members },
      { title: "Lag", kind: "number", value: (g) => g.lag },
      { title: "Lag over time", value: (g) => (g.lag ?? 0) - (lagOf(g.name)[0]?.[1] ?? 0), cell: (g) => sparkline(lagOf(g.name)) },
    ],
  });
  const notice = h("div");
  function show(/** @type {{groups: GroupLine[], partial: boolean}} */ { groups, partial }) {
    if (!partial) forgetAllBut(groups);
    groups.forEach(noteLag);
    patch(notice, partial && h("div", { class: "notice warn", role: "alert" }, "A broker does not answer, so the groups that it coordinates are missing."));
    table.show(groups);
  }
  return [heading("Groups"), live({ path: "groups", every: 3000, signal }, show, notice, table.element)];
}
