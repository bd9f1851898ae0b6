// The settings of a topic or a node.

import { h } from "./dom.js";
import { badge, empty } from "./parts.js";
import { Table } from "./table.js";

/** @returns {Table<Setting>} */
export const settingsTable = () => new Table({
  name: "Settings",
  filter: true,
  none: () => empty("The settings are hidden", "To see them you need the right DescribeConfigs."),
  columns: [
    { title: "Name", value: (s) => s.name, kind: "code" },
    { title: "Value", value: (s) => s.value, kind: "code", cell: (s) => s.value || h("i", {}, s.secret ? "secret" : "none") },
    { title: "Source", value: (s) => s.source, cell: (s) => badge(s.source, s.source === "default" ? "plain" : "good") },
  ],
});

const sources = ["topic", "node", "cluster", "static", "default"];

/** @param {Setting[]} settings */
export const changedFirst = (settings) => settings.toSorted((a, b) => sources.indexOf(a.source) - sources.indexOf(b.source));
