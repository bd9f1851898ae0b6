import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open, startNode } from "./rig.js";

async function logIn(page, user, password = `${user}-secret`) {
  await page.field("User").fill(user);
  await page.field("Password").fill(password);
  await page.push("Log in");
}

test("on a secured cluster each user sees and does only what the ACLs allow", async (t) => {
  const node = await startNode(t, {
    settings: {
      "listeners": "SASL_PLAINTEXT://127.0.0.1:0", "sasl.admin.password": "admin-secret", "offsets.topic.num.partitions": 1,
      "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    },
    env: { ODRADEK_SASL_USER: "admin", ODRADEK_SASL_PASSWORD: "admin-secret" },
  });
  for (const topic of ["news", "salaries"]) {
    await node.run(`topic create ${topic}`);
    await node.produce(topic, [{ value: `inside ${topic}` }]);
  }
  await node.run("consume salaries --group payroll");
  for (const user of ["reader", "nobody"]) await node.run(`user create ${user}`, `${user}-secret\n`);
  await node.run("acl create --user reader --operation read --topic news");
  await node.run("acl create --user reader --operation describe --topic sal --prefixed --group payroll");

  const page = await open(t, node, "topics/salaries");
  await logIn(page, "nobody", "wrong");
  await page.see("The cluster refuses these credentials");
  await page.shoot("login");

  await t.test("a user without rights", async () => {
    const replies = [];
    const note = (response) => replies.push(response.text().catch(() => ""));
    await logIn(page, "nobody");
    await page.see("Not allowed");
    page.on("response", note);
    for (const [path, text] of [
      ["", "Not allowed"], ["nodes", "Not allowed"], ["nodes/1", "Not allowed"], ["topics", "No topics"], ["groups", "No groups"],
      ["moves", "Not allowed"], ["transactions", "No transactions"], ["acls", "Not allowed"],
    ]) {
      await page.go(path);
      await eventually(() => page.locator(".loading:visible").count(), 0);
      await page.see(text);
      await page.shoot(`denied-${path.replace(/\W/, "-") || "overview"}`);
    }
    page.off("response", note);
    assert.doesNotMatch((await Promise.all(replies)).join(), /salaries|news|payroll|reader/);
    await page.go("topics");
    await page.push("Create topic");
    await page.field("Name").fill("mine");
    await page.push("Create");
    await page.see("Not allowed");
    await page.push("Close");
    await page.push("Log out");
  });

  await t.test("a user who may read one topic", async () => {
    await logIn(page, "reader");
    await eventually(async () => (await page.rows("Topics")).map(([name]) => name), ["news", "salaries"]);
    await page.go("topics/salaries");
    await page.see("Not allowed");
    assert.deepEqual(await page.rows("Records"), []);
    await page.go("topics/news");
    await page.push("Open offset 0 of partition 0");
    await page.push("Resend");
    await page.see("Not allowed");
    assert.equal((await node.consume("news")).length, 1);
    await page.go("groups/payroll");
    await page.push("Reset offsets");
    await page.push("Preview");
    await page.push("Reset 1 offset");
    await page.see("Not allowed");
    await page.push("Close");
    await page.push("Log out");
  });

  await t.test("an administrator", async () => {
    await logIn(page, "admin");
    await page.see("No members");
    await page.go("acls");
    await eventually(async () => (await page.rows("ACLs")).map((row) => row.join()), [
      "User:reader,allow,read,topic,news,any", "User:reader,allow,describe,topic,salprefix,any", "User:reader,allow,describe,group,payrollprefix,any",
    ]);
    await page.shoot("acls");
  });
});
