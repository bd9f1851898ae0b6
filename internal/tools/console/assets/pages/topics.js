import { post } from "../api.js";
import { dialog, form, pairs } from "../dialog.js";
import { h } from "../dom.js";
import { bytes, count } from "../format.js";
import { live } from "../live.js";
import { badge, button, empty, field, heading, route, topicLink } from "../parts.js";
import { Table } from "../table.js";

/** @param {View} view */
export function topics({ signal }) {
  /** @type {TopicLine[]} */
  let all = [];
  const internal = h("input", { type: "checkbox", onchange: () => show(all) });
  /** @type {Table<TopicLine>} */
  const table = new Table({
    name: "Topics",
    filter: true,
    tools: h("label", { class: "check" }, internal, "Show internal topics"),
    none: () => empty("No topics", "Create one with the button above. If the cluster has ACLs, you see only those that you may describe."),
    columns: [
      { title: "Topic", value: (t) => t.name, cell: (t) => topicLink(t.name) },
      { title: "State", value: (t) => -t.offline || -t.under_replicated / t.partitions, cell: state },
      { title: "Partitions", kind: "number", value: (t) => t.partitions },
      { title: "Replicas", kind: "number", value: (t) => t.replicas },
      { title: "Size of one copy", kind: "number", value: (t) => t.bytes, cell: (t) => bytes(t.bytes) },
    ],
  });
  function show(/** @type {TopicLine[]} */ lines) {
    all = lines;
    table.show(all.filter((t) => internal.checked || !t.internal));
  }
  return [heading("Topics", { actions: button("Create topic", create, "primary") }), live({ path: "topics", every: 5000, signal }, show, table.element)];
}

/** @param {TopicLine} t */
const state = (t) => [
  t.offline > 0 && badge(`${count(t.offline)} offline`, "bad"),
  t.under_replicated > 0 && badge(`${count(t.under_replicated)} under-replicated`, "warn"),
  t.offline + t.under_replicated === 0 && badge("in sync", "good"),
];

function create() {
  const name = h("input", { required: true, spellcheck: "false" });
  const partitions = h("input", { type: "number", min: 1, max: 2 ** 31 - 1, placeholder: "default" });
  const replicas = h("input", { type: "number", min: 1, max: 2 ** 15 - 1, placeholder: "default" });
  const settings = h("textarea", { rows: 3, spellcheck: "false", placeholder: "retention.ms=86400000" });
  async function submit() {
    const wanted = { name: name.value.trim(), partitions: Number(partitions.value), replicas: Number(replicas.value) };
    await post("topics", { ...wanted, settings: Object.fromEntries(pairs(settings.value, "setting")) });
    location.hash = route("topics", wanted.name);
  }
  dialog("Create a topic", form("Create", submit,
    field("Name", name), h("div", { class: "pair" }, field("Partitions", partitions), field("Replicas", replicas)),
    field("Settings", settings, "One on each line.")));
}
