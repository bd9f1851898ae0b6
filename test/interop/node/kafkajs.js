// Drives KafkaJS, with next to no settings. programs_test.go describes the commands and lines.

import { Buffer } from "node:buffer";
import console from "node:console";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import kafkajs from "kafkajs";

/** @import { Consumer, EachMessagePayload, Kafka, KafkaConfig, KafkaMessage, Message } from "kafkajs" */
/** @import { PartitionAssigner, SASLOptions, Transaction } from "kafkajs" */

const SESSION_TIMEOUT_MS = 10_000;
const PAUSE_MS = 50;

/** @type {Record<string, number>} */
const CODECS = { none: kafkajs.CompressionTypes.None, gzip: kafkajs.CompressionTypes.GZIP };

/**
 * @param {Kafka} kafka
 * @param {string} topic
 * @param {string[]} codecs
 * @returns {Promise<void>}
 */
async function produce(kafka, topic, codecs) {
  const records = (await text(process.stdin)).trimEnd().split("\n").map(parse);
  const producer = kafka.producer();
  await producer.connect();
  for (const [partition, codec] of codecs.entries()) {
    const messages = records.map((record) => ({ ...record, partition }));
    const [{ baseOffset }] = await producer.send({ topic, messages, compression: CODECS[codec] });
    if (baseOffset !== "0") {
      throw new Error(`partition ${partition} acknowledged the records at ${baseOffset}`);
    }
  }
  await producer.disconnect();
}

/**
 * @param {Kafka} kafka
 * @param {string} isolation
 * @param {string[]} names
 * @returns {Promise<void>}
 */
async function consume(kafka, isolation, names) {
  /** @type {Record<string, number[]>} */
  const wanted = {};
  for (const name of names) {
    const dash = name.lastIndexOf("-");
    (wanted[name.slice(0, dash)] ??= []).push(Number(name.slice(dash + 1)));
  }
  const consumer = kafka.consumer({
    groupId: `kafkajs-reads-${process.pid}`,
    partitionAssigners: [only(wanted)],
    readUncommitted: isolation === "read_uncommitted",
    // The last, empty fetch holds up the disconnect.
    maxWaitTimeInMs: 100,
  });
  await consumer.connect();
  await consumer.subscribe({ topics: Object.keys(wanted), fromBeginning: true });

  /** @type {Map<string, string>} */
  const printed = new Map();
  const unfinished = new Set(names);
  await new Promise((resolve, reject) => {
    // It gets over a coordinator that is loading by crashing and restarting.
    consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || reject(payload.error));
    consumer.run({
      autoCommit: false,
      eachBatch: async ({ batch }) => {
        const name = `${batch.topic}-${batch.partition}`;
        const lines = batch.messages.map((message) => `${name} ${message.offset} ${format(message)}\n`);
        printed.set(name, (printed.get(name) ?? "") + lines.join(""));
        if (batch.offsetLag() === "0" && unfinished.delete(name) && unfinished.size === 0) {
          resolve(undefined);
        }
      },
    }).catch(reject);
  });
  await consumer.disconnect();
  process.stdout.write(names.map((name) => printed.get(name)).join(""));
}

/**
 * KafkaJS reads only as a member of a group, so an assignor has to pick the partitions.
 *
 * @param {Record<string, number[]>} assignment
 * @returns {PartitionAssigner}
 */
function only(assignment) {
  const { MemberAssignment, MemberMetadata } = kafkajs.AssignerProtocol;
  const common = { version: 0, userData: Buffer.alloc(0) };
  return () => ({
    name: "only",
    version: 0,
    protocol: ({ topics }) => ({ name: "only", metadata: MemberMetadata.encode({ ...common, topics }) }),
    assign: async ({ members }) => [
      { memberId: members[0].memberId, memberAssignment: MemberAssignment.encode({ ...common, assignment }) },
    ],
  });
}

/**
 * @param {Kafka} kafka
 * @param {string} topic
 * @param {string} groupId
 * @returns {Promise<void>}
 */
async function member(kafka, topic, groupId) {
  const leave = once(process, "SIGTERM");
  const consumer = kafka.consumer({ groupId, sessionTimeout: SESSION_TIMEOUT_MS });
  await consumer.connect();
  await consumer.subscribe({ topics: [topic], fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ partition, message }) => {
      process.stdout.write(`${partition} ${message.offset} ${message.value}\n`);
    },
  });
  await leave;
  await consumer.disconnect();
  // After an outage of the broker, the client can leave something open that keeps Node.js running.
  process.exit();
}

/**
 * @param {Kafka} kafka
 * @param {string} input
 * @param {string} output
 * @param {number} partitions
 * @returns {Promise<void>}
 */
async function copy(kafka, input, output, partitions) {
  const producer = kafka.producer({ transactionalId: output });
  const consumer = kafka.consumer({ groupId: output, maxWaitTimeInMs: 100 });
  await producer.connect();
  const arrivals = arrivalsOf(consumer, input);
  /** @type {Transaction} */
  let transaction;
  /** @type {EachMessagePayload | undefined} Taken, and not yet in a committed transaction. */
  let pending;

  /** @type {Record<string, () => Promise<unknown>>} */
  const steps = {
    begin: async () => (transaction = await producer.transaction()),
    copy: async () => {
      const { topic, partition, message } = (pending ??= (await arrivals.next()).value);
      // When one leader's part of a send is refused, the client also repeats the parts still under way, as new records.
      for (let index = 0; index < partitions; index++) {
        await transaction.send({ topic: output, messages: [{ partition: index, value: message.value }] });
      }
      const offset = String(Number(message.offset) + 1);
      await transaction.sendOffsets({ consumerGroupId: output, topics: [{ topic, partitions: [{ partition, offset }] }] });
    },
    commit: async () => {
      await transaction.commit();
      pending = undefined;
    },
    abort: () => transaction.abort(),
  };
  try {
    for await (const step of createInterface(process.stdin)) {
      await steps[step]();
      process.stdout.write("ok\n");
    }
  } catch (error) {
    // Its requests are older than the code PRODUCER_FENCED.
    if (!(error instanceof kafkajs.KafkaJSProtocolError && error.type === "INVALID_PRODUCER_EPOCH")) {
      throw error;
    }
    process.stdout.write("fenced\n");
  }
  await Promise.all([consumer.disconnect(), producer.disconnect()]);
}

/**
 * Joins the consumer's group when the first record is asked for.
 *
 * @param {Consumer} consumer
 * @param {string} topic
 * @returns {AsyncGenerator<EachMessagePayload>}
 */
async function* arrivalsOf(consumer, topic) {
  const arrived = new PassThrough({ objectMode: true });
  await consumer.connect();
  await consumer.subscribe({ topics: [topic], fromBeginning: true });
  await consumer.run({ autoCommit: false, eachMessage: async (payload) => void arrived.write(payload) });
  yield* arrived;
}

/**
 * @param {string} line
 * @returns {Message}
 */
function parse(line) {
  const [timestamp, ...rest] = line.split(" ");
  const [key, value, ...fields] = rest.map((field) => (field === "-" ? null : Buffer.from(field.slice(1), "hex")));
  /** @type {Record<string, Buffer[]>} */
  const headers = {};
  for (let i = 0; i < fields.length; i += 2) {
    (headers[String(fields[i])] ??= []).push(fields[i + 1] ?? Buffer.alloc(0));
  }
  return { timestamp, key, value, headers };
}

/**
 * @param {KafkaMessage} message
 * @returns {string}
 */
function format({ timestamp, key, value, headers = {} }) {
  const pairs = Object.entries(headers).flatMap(([name, values]) => [values].flat().flatMap((one) => [name, one]));
  const fields = [key, value, ...pairs].map((field) => (field == null ? "-" : `x${Buffer.from(field).toString("hex")}`));
  return [timestamp, ...fields].join(" ");
}

/**
 * @param {Record<string, string>} login
 * @returns {Promise<string[]>}
 */
async function visit(login) {
  const { topic } = login;
  const records = Number(login.records);
  const identity = login.identity ? readFileSync(login.identity) : undefined;
  const kafka = client(login.server, {
    ssl: { ca: readFileSync(login.authority), cert: identity, key: identity },
    sasl: saslOf(login),
    reauthenticationThreshold: 300,
  });
  const producer = kafka.producer();
  const consumer = kafka.consumer({ groupId: topic, maxWaitTimeInMs: 100 });
  try {
    await producer.connect();
    for (let i = 0; i < records; i++) {
      await producer.send({ topic, messages: [{ value: String(i) }] });
      await setTimeout(PAUSE_MS);
    }
    const values = [];
    for await (const { message } of arrivalsOf(consumer, topic)) {
      if (values.push(String(message.value)) === records) {
        await consumer.commitOffsets([{ topic, partition: 0, offset: String(Number(message.offset) + 1) }]);
        break;
      }
    }
    return values;
  } finally {
    await Promise.all([consumer.disconnect(), producer.disconnect()]);
  }
}

/**
 * @param {Record<string, string>} login
 * @returns {SASLOptions | undefined}
 */
function saslOf({ mechanism, user: username, password }) {
  /** @type {Record<string, SASLOptions>} */
  const options = {
    PLAIN: { mechanism: "plain", username, password },
    "SCRAM-SHA-256": { mechanism: "scram-sha-256", username, password },
    "SCRAM-SHA-512": { mechanism: "scram-sha-512", username, password },
    OAUTHBEARER: { mechanism: "oauthbearer", oauthBearerProvider: async () => ({ value: password }) },
  };
  return options[mechanism];
}

/** @returns {Promise<void>} */
async function answerEachLogin() {
  for await (const line of createInterface(process.stdin)) {
    const login = Object.fromEntries(line.split("\t").map((field) => field.split(/=(.*)/)));
    const answer = await visit(login).then(
      (values) => `read ${values.join(" ")}`,
      (error) => `failed ${String(error).replaceAll("\n", " ")}`,
    );
    process.stdout.write(`${answer}\n`);
  }
}

/**
 * @param {string} server
 * @param {Partial<KafkaConfig>} security
 * @returns {Kafka}
 */
function client(server, security = {}) {
  return new kafkajs.Kafka({
    ...security,
    brokers: [server],
    // Its own logger would write to standard output.
    logCreator: () => (entry) => console.error(JSON.stringify(entry.log)),
  });
}

const [command, server, ...args] = process.argv.slice(2);
switch (command) {
  case "produce":
    await produce(client(server), args[0], args.slice(1));
    break;
  case "consume":
    await consume(client(server), args[0], args.slice(1));
    break;
  case "member":
    await member(client(server), args[0], args[1]);
    break;
  case "copy":
    await copy(client(server), args[0], args[1], Number(args[2]));
    break;
  case "visit":
    await answerEachLogin();
    break;
  default:
    throw new Error(`unknown command ${command}`);
}
