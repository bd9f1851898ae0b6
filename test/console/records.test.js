import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open, startNode } from "./rig.js";

const values = async (page) => (await page.rows("Records")).map((row) => row[4]);
const range = (first, count, step = 1) => Array.from({ length: count }, (_, i) => `v${first + i * step}`);

test("records are found by their place, their time and their text, across partitions", async (t) => {
  const node = await startNode(t);
  await node.run("topic create events --partitions 3 --set retention.ms=-1");
  const epoch = Date.parse("2026-01-01T00:00:00Z");
  await node.produce("events", range(0, 300).map((value, i) => ({
    value, partition: i % 3, timestamp: epoch + i * 60_000, key: i === 7 ? "Größe" : null, headers: i === 200 ? [{ key: "why", value: "GRÖßE" }] : [],
  })));
  const page = await open(t, node, "topics/events");
  await eventually(() => values(page), range(299, 50, -1));
  await page.field("Show").selectOption("Oldest");
  await eventually(() => values(page), range(0, 50));

  await page.field("Show").selectOption("From a time");
  await page.field("Time").fill("2026-01-01T01:40");
  await page.push("Find");
  await eventually(() => values(page), range(100, 50));

  await page.field("Show").selectOption("From an offset");
  await page.field("Offset").fill("95");
  await page.field("Partition").fill("1");
  await page.push("Find");
  await eventually(() => values(page), range(286, 5, 3));
  await page.reload();
  await eventually(() => values(page), range(286, 5, 3));
  await page.field("Partition").fill("3");
  await page.push("Find");
  await page.see("has no partition 3; its last is 2");

  await page.go("topics/events?search=größe");
  await eventually(() => values(page), ["v200", "v7"]);
  await page.see("2 records shown · 300 read · 2 matches");
  await page.go("topics/events?search=absent");
  await page.see("Nothing matches");
});

test("a live tail shows what comes and matches, until it is stopped", async (t) => {
  const node = await startNode(t);
  await node.run("topic create events --partitions 2");
  await node.produce("events", [{ value: "keep, but too early" }]);
  const page = await open(t, node, "topics/events?from=live&search=keep");
  await page.see("Waiting for records");
  await page.shoot("tail");
  await node.produce("events", [{ value: "keep 1", partition: 0 }, { value: "drop", partition: 0 }]);
  await node.produce("events", [{ value: "keep 2", partition: 1 }]);
  await eventually(() => values(page), ["keep 2", "keep 1"]);
  await node.produce("events", [{ value: "keep, though backdated", timestamp: 1 }]);
  await eventually(async () => (await values(page))[0], "keep, though backdated");
  await page.push("Stop");
  await page.see("Stopped · 3 records shown");
});

test("markup in records and names stays text", async (t) => {
  const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>"'&amp;`;
  const node = await startNode(t, { settings: { "offsets.topic.num.partitions": 1, "broker.rack": markup } });
  await node.run("topic create events");
  await node.produce("events", [
    { key: markup, value: markup, headers: [{ key: markup, value: markup }] },
    { value: JSON.stringify({ [markup]: markup }) },
    { value: "safe\u202etxt.exe\u001b[31m" },
  ]);
  const group = `${markup}/?#%`;
  await node.run(["consume", "events", "--group", group]);
  const page = await open(t, node, "topics/events");
  const assertPlain = async () => assert.equal(await page.locator("main :is(img, script)").count(), 0);

  await eventually(() => values(page), ["safe\\u202etxt.exe\\u001b[31m", JSON.stringify({ [markup]: markup }), markup]);
  await page.push("Open offset 0 of partition 0");
  assert.deepEqual(await page.locator("dialog :is(pre, dt, dd)").allTextContents(), Array(4).fill(markup));
  await assertPlain();
  await page.shoot("record-markup");
  await page.push("Close");
  await page.push("Open offset 1 of partition 0");
  assert.equal(await page.locator("pre.json").textContent(), JSON.stringify({ [markup]: markup }, null, 2));
  await assertPlain();

  await page.go("groups");
  await page.getByRole("link", { name: group }).click();
  await page.see("No members");
  assert.equal(await page.locator("h1").textContent(), group);
  await assertPlain();
  for (const path of ["nodes", "nodes/1", `topics/${encodeURIComponent(markup)}`]) {
    await page.go(path);
    await page.see(markup);
    await assertPlain();
  }
});

test("a record is shown as JSON without rounding, in hex, and whole when it is long", async (t) => {
  const node = await startNode(t);
  await node.run("topic create events");
  const long = `${"é".repeat(5000)}end`;
  await node.produce("events", [
    { key: "k", value: '{"id":12345678901234567890,"tags":[],"note":"a, \\"b\\": {c}","ok":true}' },
    { value_base64: Buffer.from([0xff, 0, 0x41]).toString("base64") }, { value: `x${long}` }, { value: null }, { value: "" },
  ]);
  const page = await open(t, node, "topics/events?from=start");
  await eventually(async () => (await values(page)).slice(1).map((text) => text.slice(0, 12)), ["hex ff 00 41", "xééééééééééé", "null", "empty"]);
  const shown = () => page.getByRole("region", { name: "Value" }).locator("pre").textContent();
  for (const [offset, wanted] of [
    '{\n  "id": 12345678901234567890,\n  "tags": [],\n  "note": "a, \\"b\\": {c}",\n  "ok": true\n}',
    `000000  ${"ff 00 41".padEnd(47)}  ..A`, `x${long}`, "null",
  ].entries()) {
    await page.push(`Open offset ${offset} of partition 0`);
    await eventually(shown, wanted);
    await page.shoot(`record-${offset}`);
    await page.push("Close");
  }
});

test("a record is produced, and one is resent byte for byte", async (t) => {
  const node = await startNode(t);
  for (const topic of ["events", "retries"]) await node.run(`topic create ${topic} --partitions 2`);
  const binary = { key_base64: "/w==", value_base64: Buffer.alloc(3000, 0xfe).toString("base64"), headers: [{ key: "none", value: null }] };
  await node.produce("events", [{ ...binary, partition: 0 }]);
  const page = await open(t, node, "topics/events");
  const contents = ({ key, key_base64, value, value_base64, headers }) => JSON.parse(JSON.stringify({ key, key_base64, value, value_base64, headers }));

  await page.push("Open offset 0 of partition 0");
  await page.field("Resend to topic").fill("mistyped");
  await page.push("Resend");
  await page.see('There is no topic "mistyped"');
  await page.field("Resend to topic").fill("retries");
  await page.push("Resend");
  await page.see("Sent to offset 0");
  assert.deepEqual((await node.consume("retries")).map(contents), [binary]);
  await page.push("Close");

  await page.push("Produce");
  await page.field("Key").fill("k");
  await page.field("Partition").fill("1");
  await page.field("Value").fill("two\nlines");
  await page.field("Headers").fill("a=b=c");
  await page.push("Send");
  await page.see("Written at offset 0 of partition 1");
  await page.shoot("produce");
  await page.getByLabel("A tombstone").check();
  await page.push("Send");
  await page.see("Written at offset 1 of partition 1");
  const headers = [{ key: "a", value: "b=c" }];
  assert.deepEqual((await node.consume("events --partition 1")).map(contents), [{ key: "k", value: "two\nlines", headers }, { key: "k", value: null, headers }]);
  await page.see(/^3 records shown/);
});
