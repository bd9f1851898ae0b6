// Resets a group's offsets, in two steps: what would change is shown first.

import { post } from "../api.js";
import { dialog, form } from "../dialog.js";
import { fill, h } from "../dom.js";
import { count, several, time, unknown } from "../format.js";
import { changed } from "../live.js";
import { empty, field, select } from "../parts.js";
import { Table } from "../table.js";

/** @param {Group} group */
export function reset({ name, members, partitions }) {
  const topic = select({ "": "All of its topics", ...Object.fromEntries(partitions.map((p) => [p.topic, p.topic])) }, "");
  const partition = h("input", { type: "number", min: 0, max: 2 ** 31 - 1, placeholder: "all" });
  const to = select({ start: "The oldest record", end: "The end", time: "A time", offset: "An offset" });
  const when = h("input", { type: "datetime-local", required: true, step: 1, value: time(Date.now() - 3_600_000).slice(0, 19) });
  const offset = h("input", { type: "number", required: true, min: 0, value: 0 });
  const detail = h("div");
  to.onchange = () => fill(detail, to.value === "time" && field("Time", when), to.value === "offset" && field("Offset", offset));
  const plan = h("div");

  async function preview() {
    /** @type {Shift[]} */
    const shifts = await post("plan-seek", {
      group: name,
      to: { time: `@${Math.max(+new Date(when.value), 0)}`, offset: offset.value }[to.value] ?? to.value,
      topics: topic.value ? [topic.value] : [],
      partitions: partition.value ? [Number(partition.value)] : [],
    });
    const table = shiftsTable();
    table.show(shifts);
    async function apply() {
      await post("seek", { group: name, shifts });
      changed();
      shown.close();
    }
    fill(plan, form(`Reset ${several(shifts.length, "offset")}`, apply, table.element));
  }

  const choices = form("Preview", preview,
    h("div", { class: "pair" }, field("Topic", topic), field("Partition", partition)), h("div", { class: "pair" }, field("Move to", to), detail));
  choices.oninput = () => fill(plan); // which no longer says what the form does
  const shown = dialog(`Reset the offsets of ${name}`, h("div", { class: "stack" },
    members.length > 0 && h("div", { class: "notice warn" }, "Stop the group's consumers first. Until then you can only preview."), choices, plan), "wide");
}

/** @param {Shift} shift */
function effect({ from, to }) {
  if (from === null) return unknown;
  return from === to ? "stays" : to > from ? `skips ${count(to - from)}` : `reads ${count(from - to)} again`;
}

/** @returns {Table<Shift>} */
const shiftsTable = () => new Table({
  name: "Changes",
  none: () => empty("Nothing would change"),
  columns: [
    { title: "Topic", value: (s) => s.topic },
    { title: "Partition", kind: "number", value: (s) => s.partition, cell: (s) => s.partition },
    { title: "From", kind: "number", value: (s) => s.from },
    { title: "To", kind: "number", value: (s) => s.to },
    { title: "Effect", value: effect },
  ],
});
