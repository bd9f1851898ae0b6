// One record, with a way to send it again.

import { get, post } from "../api.js";
import { dialog, form } from "../dialog.js";
import { fill, h } from "../dom.js";
import { bytes, time } from "../format.js";
import { changed } from "../live.js";
import { glance, payload } from "../payload.js";
import { code, failure, field } from "../parts.js";

/** @param {string} topic @param {KafkaRecord} record as a list has it */
export async function inspect(topic, record) {
  const place = { topic, partition: record.partition, offset: record.offset };
  const to = h("input", { required: true, value: topic, spellcheck: "false" });
  async function resend() {
    /** @type {KafkaRecord} */
    const copy = await post("resend", {}, { ...place, to: to.value.trim() });
    changed();
    return `Sent to offset ${copy.offset} of partition ${copy.partition}.`;
  }
  const parts = h("div", { class: "stack" }, contents(record));
  dialog(`Offset ${record.offset} of partition ${record.partition}`, h("div", { class: "stack" },
    h("p", { class: "note" }, `${time(record.timestamp)} · a value of ${bytes(record.bytes)}`), parts,
    form("Resend", resend, field("Resend to topic", to, "A copy with the same key, value and headers, and the present time."))), "wide");
  if (!record.cut) return;
  const more = h("div", { class: "notice warn" }, "Each part is cut after 1 MiB. ", code("odradek consume"), " gives all of it.");
  fill(parts, await get("record", place).then((whole) => [whole.cut && more, contents(whole)], (error) => [failure(error, "Only its start is shown."), contents(record)]));
}

/** @param {KafkaRecord} record */
const contents = ({ key, value, headers, cut }) => [
  payload("Value", value, cut),
  payload("Key", key, cut),
  headers.length > 0 && h("section", { "aria-label": "Headers" }, h("h3", {}, "Headers"),
    h("dl", { class: "headers" }, headers.map((header) => [h("dt", {}, header.key), h("dd", {}, glance(header.value, cut))]))),
];
