// Nodes of bin/odradek on loopback, and a Chromium to look at them.
// With SCREENSHOTS set to a directory, the tests leave a picture of each page there.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { chromium } from "playwright-core";

const binary = join(import.meta.dirname, "../../bin/odradek");
const patience = 60_000;

let browser;
before(async () => {
  browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() });
});
after(() => browser.close());

/** Starts the binary for as long as a test lasts. */
function launch(t, args, options) {
  const child = spawn(binary, args, options);
  const exit = once(child, "exit");
  const kill = async () => child.kill("SIGKILL") && (await exit);
  t.after(kill);
  return { child, kill };
}

export async function startNode(t, { settings = {}, seed, env = {} } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "odradek-"));
  const all = Object.entries({ "http.listen": "127.0.0.1:0", "listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": "data", ...settings });
  const args = ["serve", "--log-format", "json", ...all.map((pair) => `--set=${pair.join("=")}`), ...(seed ? ["--join", seed.address] : [])];
  const { child, kill } = launch(t, args, { cwd: dir, stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => rmSync(dir, { recursive: true }));

  const node = { kill, log: [] };
  await new Promise((resolve, reject) => {
    createInterface({ input: child.stderr }).on("close", () => reject(new Error(node.log.join("\n")))).on("line", (text) => {
      node.log.push(text);
      const line = JSON.parse(text);
      node.url ??= line.url;
      node.address ??= line.advertised;
      if (line.msg === "ready") resolve();
    });
  });
  const options = { env: { ...process.env, ODRADEK_BOOTSTRAP_SERVER: node.address, ...env }, timeout: patience, maxBuffer: 1 << 26 };
  /** Runs a command, given as words or as a string of them, and returns what it prints. */
  node.run = (command, input = "") => new Promise((resolve, reject) => {
    const child = execFile(binary, wordsOf(command), options, (error, stdout) => (error ? reject(error) : resolve(stdout)));
    child.stdin.on("error", () => {}).end(input); // a command need not read it
  });
  node.keep = (command) => launch(t, wordsOf(command), { env: options.env, stdio: ["pipe", "ignore", "ignore"] });
  node.produce = (topic, records) => node.run(`produce ${topic} --json`, records.map((record) => JSON.stringify(record)).join("\n"));
  node.consume = async (topic) => (await node.run(`consume ${topic} --json`)).split("\n").filter(Boolean).map((line) => JSON.parse(line));
  return node;
}

const wordsOf = (command) => (Array.isArray(command) ? command : command.split(" "));

/** Opens a node's console. The test fails if a page throws, breaks its policy, or asks another origin for anything. */
export async function open(t, node, path = "", options = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, timezoneId: "UTC", ...options });
  context.setDefaultTimeout(patience);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
  page.on("console", (message) => message.text().startsWith("Failed to load resource") || faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(`${node.url}/`) || faults.push(request.url()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(`${node.url}/#/${path}`);

  return Object.assign(page, {
    go: (path) => page.goto(`${node.url}/#/${path}`),
    see: (text) => page.getByText(text).locator("visible=true").first().waitFor(),
    push: (name) => page.getByRole("button", { name, exact: true }).last().click(),
    field: (name) => page.locator(`label:has(> span:text-is("${name}")) > :last-child`).locator("visible=true").last(),
    /** Gives the text of each cell of a table. */
    rows: (name) => page.locator(`table[aria-label="${name}"] tbody tr`).evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))),
    shoot: (name) => process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true }),
  });
}

/** Waits until read gives what is wanted. */
export async function eventually(read, wanted) {
  for (const end = Date.now() + patience; ; await new Promise((resolve) => setTimeout(resolve, 50))) {
    try {
      return assert.deepEqual(await read(), wanted);
    } catch (error) {
      if (Date.now() > end) throw error;
    }
  }
}
