import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { Kafka, Partitioners, logLevel } from "kafkajs";
import { eventually, open, startNode } from "./rig.js";

const order = (i) => ({
  key: `customer-${(i * 37) % 211}`,
  value: { id: 48_000 + i, status: ["placed", "paid", "shipped"][i % 3], total: ((i * 7919) % 20_000) / 100, items: [{ sku: `spool-${i % 17}`, count: 1 + (i % 4) }] },
  headers: [{ key: "source", value: "checkout" }],
});
const orders = (count, first = 0) => Array.from({ length: count }, (_, i) => order(first + i));

test("every page of a new node says what would fill it", async (t) => {
  const node = await startNode(t);
  const page = await open(t, node);
  for (const [path, ...texts] of [
    ["", "The cluster is healthy", "No traffic right now"],
    ["nodes", node.address, "free of"],
    ["nodes/1", "http.listen"],
    ["topics", "No topics"],
    ["groups", "No groups"],
    ["moves", "No partition is moving", "No replica is moving"],
    ["transactions", "No transactions"],
    ["acls", "This cluster allows everything"],
    ["topics/gone", 'There is no topic "gone"'],
    ["groups/gone", 'There is no group "gone"'],
    ["nodes/7", /no (node|broker) 7/],
    ["elsewhere/%", "Nothing is at this address"],
  ]) {
    await page.go(path);
    for (const text of texts) await page.see(text);
    await page.shoot(`empty-${path.replace(/\W+/g, "-") || "overview"}`);
  }
  assert.equal(await node.run("topic list --json"), "[]\n", "looking has made a topic");

  await page.go("topics");
  await page.push("Create topic");
  await page.field("Name").fill("first");
  await page.field("Partitions").fill("3");
  await page.field("Settings").fill("retention.ms=soon");
  await page.push("Create");
  await page.see("That did not work");
  await page.shoot("empty-create");
  await page.field("Settings").fill("retention.ms = 60000\n");
  await page.push("Create");
  await page.see("No records here");
  await page.shoot("empty-records");
  await page.getByRole("link", { name: "Settings" }).click();
  await eventually(async () => (await page.rows("Settings"))[0], ["retention.ms", "60000", "topic"]);

  await node.kill();
  await page.see("What is below may be out of date");
  await page.shoot("empty-no-answer");
});

test("every page of a busy cluster shows what it does, and a node that dies", async (t) => {
  const settings = { "offsets.topic.num.partitions": 3, "transaction.state.log.num.partitions": 3 };
  const nodes = [];
  for (const zone of "abc") nodes.push(await startNode(t, { settings: { ...settings, "broker.rack": `zone-${zone}` }, seed: nodes[0] }));
  const [node] = nodes;
  for (const topic of ["orders --partitions 6", "payments --partitions 3", "clicks --partitions 12"]) await node.run(`topic create ${topic} --replicas 3`);
  await node.produce("orders", orders(300));
  await node.run("consume orders --group audit");
  node.keep("consume orders --group billing --follow");

  const producers = Object.entries({ orders: 30, payments: 8, clicks: 70 }).map(([topic, pace]) => ({ pace, ...node.keep(`produce ${topic} --json`) }));
  let tick = 0;
  const load = setInterval(() => producers.forEach(({ pace, child }, i) => {
    const count = Math.round(pace * (1 + Math.sin(tick++ / 90 + i) / 2 + Math.sin(tick / 23) / 5));
    child.stdin.write(orders(count, tick).map((record) => `${JSON.stringify(record)}\n`).join(""));
  }), 100);
  const calm = () => clearInterval(load);
  producers.forEach(({ child }) => child.stdin.on("error", calm));
  t.after(calm);

  const page = await open(t, node);
  await page.see("The cluster is healthy");
  await page.see("3 of 3");
  await eventually(async () => (await page.rows("Busiest topics")).map(([topic]) => topic).sort(), ["clicks", "orders", "payments"]);
  assert.match(await page.locator(".legend").first().textContent(), /^Written [1-9][\d.]* [kM]B\/sRead [1-9]/);
  if (process.env.SCREENSHOTS) await page.waitForTimeout(62_000); // for the charts to fill
  await page.shoot("overview");
  await page.getByLabel("Theme").selectOption("dark");
  await page.shoot("overview-dark");
  await page.reload();
  await page.see("3 of 3");
  assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor), "rgb(18, 22, 21)");
  await page.getByLabel("Theme").selectOption("light");

  await page.go("nodes");
  await eventually(async () => (await page.rows("Nodes")).map((row) => [row[0], row[1], row[4]]), [["1", "up", "zone-a"], ["2", "up", "zone-b"], ["3", "up", "zone-c"]]);
  await eventually(async () => (await page.rows("Disks")).map((row) => row[1]), ["online", "online", "online"]);
  await page.shoot("nodes");

  await page.go("topics");
  await eventually(async () => (await page.rows("Topics")).map((row) => row.slice(0, 4).join()), ["clicks,in sync,12,3", "orders,in sync,6,3", "payments,in sync,3,3"]);
  await page.getByLabel("Show internal topics").check();
  await page.see("__consumer_offsets");
  await page.shoot("topics");
  await page.getByRole("link", { name: "orders" }).click();
  await page.see(/^50 records shown/);
  await page.shoot("records");
  await page.getByRole("link", { name: "Partitions" }).click();
  await eventually(async () => (await page.rows("Partitions")).map((row) => [...row[2]].sort().join("")), Array(6).fill("123"));
  await page.shoot("partitions");
  await page.getByRole("link", { name: "Settings" }).click();
  await page.see("cleanup.policy");
  await page.shoot("settings");

  await page.go("groups");
  await eventually(async () => (await page.rows("Groups")).map((row) => [row[0], row[1], row[3]]), [["audit", "Empty", "0"], ["billing", "Stable", "1"]]);
  await page.locator('.spark path:not(.area)[d*=" "]').first().waitFor({ state: "attached" }); // a line through two samples
  await page.shoot("groups");
  await page.getByRole("link", { name: "billing" }).click();
  await eventually(async () => (await page.rows("Members")).map((row) => row[4]), ["6"]);
  await page.shoot("group");
  calm();

  const producer = new Kafka({ brokers: [node.address], logLevel: logLevel.NOTHING })
    .producer({ transactionalId: "settlement", maxInFlightRequests: 1, createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  await (await producer.transaction()).send({ topic: "payments", messages: [{ partition: 2, value: "open" }] });
  await producer.disconnect();
  await page.go("transactions");
  await eventually(async () => (await page.rows("Transactions")).map((row) => [row[0], row[1], row[4]]), [["settlement", "Ongoing", "payments-2"]]);
  await page.shoot("transactions");

  await node.run("topic create archive --partitions 1 --replicas 1");
  await node.run("topic move archive --to 1 --yes");
  await node.produce("archive", Array.from({ length: 100 }, () => ({ value: randomBytes(100_000).toString("base64") })));
  node.keep("topic move archive --to 1,3 --throttle 100KiB --yes");
  await page.go("moves");
  await eventually(async () => (await page.rows("Moves between nodes")).map((row) => row.with(4, /^[1-9].* of 1\d.* MB$/.test(row[4]))), [["archive", "0", "1", "1, 3", true, "copying"]]);
  await page.shoot("moves");

  await nodes[2].kill();
  await page.see("node 3 is down");
  await page.go("");
  await page.see("The cluster needs attention");
  await page.see("A replica is out of sync");
  await page.shoot("overview-trouble");
  await page.go("nodes");
  await eventually(async () => (await page.rows("Nodes")).map((row) => row[1]), ["up", "up", "down"]);
  await page.setViewportSize({ width: 420, height: 800 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 420, "the page is wider than a phone");
  await page.shoot("nodes-phone");
});

test("a group's offsets are reset as previewed, and not while it has members", async (t) => {
  const node = await startNode(t, { settings: { "offsets.topic.num.partitions": 1 } });
  await node.run("topic create orders --partitions 2");
  await node.produce("orders", orders(10).map((record, i) => ({ ...record, partition: i % 2, timestamp: Date.now() - (i < 6 ? 2 * 3_600_000 : 0) })));
  await node.run("consume orders --group billing");
  const page = await open(t, node, "groups/billing");
  const committed = async () => (await page.rows("Partitions")).map((row) => row.slice(2, 5).join());
  await eventually(committed, ["5,5,0", "5,5,0"]);

  await page.push("Reset offsets");
  await page.field("Move to").selectOption("A time"); // an hour ago
  await page.push("Preview");
  await eventually(() => page.rows("Changes"), [["orders", "0", "5", "3", "reads 2 again"], ["orders", "1", "5", "3", "reads 2 again"]]);
  await page.shoot("reset");
  await page.field("Partition").fill("1");
  assert.deepEqual(await page.rows("Changes"), [], "a plan stays that the form no longer gives");
  await page.push("Preview");
  await page.push("Reset 1 offset");
  await eventually(committed, ["5,5,0", "3,5,2"]);

  node.keep("consume orders --group billing --follow");
  await page.see("Stable");
  await page.push("Reset offsets");
  await page.push("Preview");
  await page.push("Reset 2 offsets");
  await page.see('Group "billing" has members');
});

test("the keyboard alone gets from the menu to a record and back", async (t) => {
  const node = await startNode(t);
  for (const topic of ["alpha", "beta"]) await node.run(`topic create ${topic}`);
  await node.produce("beta", [{ value: "found" }]);
  const page = await open(t, node);
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
  async function reach(name, key = "Tab") {
    for (let left = 40; (await focused()) !== name; left--) {
      assert.ok(left, `${key} does not reach ${name}`);
      await page.keyboard.press(key);
    }
  }
  await page.see("The cluster is healthy");
  await reach("Topics", "Shift+Tab");
  await page.keyboard.press("Enter");
  await page.see("alpha");
  await page.keyboard.type("/bet");
  await reach("beta");
  const size = (await page.rows("Topics"))[0][4];
  await node.produce("beta", [{ value: "later" }]);
  await eventually(async () => (await page.rows("Topics"))[0][4] === size, false);
  assert.equal(await focused(), "beta", "a refresh took the focus");
  await page.keyboard.press("Enter");
  await page.see(/^2 records shown/);
  await reach("Open offset 0 of partition 0");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").getByText("found").waitFor();
  await page.keyboard.press("Escape");
  assert.equal(await focused(), "Open offset 0 of partition 0");
});

test("of 10,000 partitions a page draws fifty, and finds any", async (t) => {
  const node = await startNode(t);
  await node.run("topic create wide --partitions 10000");
  await node.produce("wide", [{ partition: 9876, value: "needle" }]);
  const page = await open(t, node, "topics/wide?tab=partitions");
  await page.see("1–50 of 10,000");
  await page.push("Next");
  await page.see("51–100 of 10,000");
  await page.push("End");
  const rows = await page.rows("Partitions");
  assert.deepEqual([rows.length, rows[0][0]], [50, "9876"]);
  await page.getByRole("link", { name: "Records" }).click();
  await page.see("needle");
});
