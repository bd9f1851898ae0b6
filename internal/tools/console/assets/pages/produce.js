import { post } from "../api.js";
import { dialog, form, pairs } from "../dialog.js";
import { h } from "../dom.js";
import { changed } from "../live.js";
import { field } from "../parts.js";

/** @param {string} topic */
export function produce(topic) {
  const key = h("input", { placeholder: "none", spellcheck: "false" });
  const partition = h("input", { type: "number", min: 0, max: 2 ** 31 - 1, placeholder: "by its key" });
  const value = h("textarea", { rows: 8, spellcheck: "false" });
  const tombstone = h("input", { type: "checkbox" });
  tombstone.onchange = () => (value.disabled = tombstone.checked);
  const headers = h("textarea", { rows: 2, spellcheck: "false", placeholder: "source=console" });
  async function submit() {
    /** @type {KafkaRecord} */
    const sent = await post("produce", {
      key: key.value || null,
      value: tombstone.checked ? null : value.value,
      partition: partition.value ? Number(partition.value) : null,
      headers: pairs(headers.value, "header").map(([key, value]) => ({ key, value })),
    }, { topic });
    changed();
    return `Written at offset ${sent.offset} of partition ${sent.partition}.`;
  }
  dialog(`Produce to ${topic}`, form("Send", submit,
    h("div", { class: "pair" }, field("Key", key), field("Partition", partition)),
    field("Value", value), h("label", { class: "check" }, tombstone, "A tombstone, which has no value"),
    field("Headers", headers, "One on each line.")));
}
