// What this tab has seen of throughput and lag. The node keeps no history; Prometheus does.

const maxSamples = 300;

/** @param {Sample[]} samples @param {Sample} sample */
const extended = (samples, sample) => [...samples.slice(1 - maxSamples), sample];

/** @type {Map<string, Sample[]>} */
const lags = new Map();

/** @param {string} group */
export const lagOf = (group) => lags.get(group) ?? [];

/** @param {{name: string, lag: number | null}} group */
export function noteLag({ name, lag }) {
  if (lag !== null) lags.set(name, extended(lagOf(name), [Date.now(), lag]));
}

/** @param {{name: string}[]} groups */
export function forgetAllBut(groups) {
  const kept = new Set(groups.map((group) => group.name));
  for (const name of lags.keys()) if (!kept.has(name)) lags.delete(name);
}

/** Bytes written, bytes read and records written in a second. @type {Sample[]} */
let totals = [];
/** @type {(Flow & {topic: string})[]} */
let topics = [];
/** @type {{at: number, counts: Throughput} | undefined} */
let before;

/** Turns counts into rates. Those of other nodes than last time are only a new start. @param {Throughput} counts */
export function noteThroughput(counts) {
  const at = Date.now();
  const last = before;
  before = { at, counts };
  if (!last || at - last.at < 500 || at - last.at > 45_000 || String(last.counts.nodes) !== String(counts.nodes)) return { totals, topics };
  topics = Object.entries(counts.topics).map(([topic, now]) => {
    const was = Object.hasOwn(last.counts.topics, topic) ? last.counts.topics[topic] : undefined;
    const rate = (/** @type {keyof Flow} */ name) => (Math.max(now[name] - (was?.[name] ?? 0), 0) * 1000) / (at - last.at);
    return { topic, bytes_in: rate("bytes_in"), bytes_out: rate("bytes_out"), records_in: rate("records_in") };
  });
  const sum = (/** @type {keyof Flow} */ name) => topics.reduce((total, flow) => total + flow[name], 0);
  totals = extended(totals, [at, sum("bytes_in"), sum("bytes_out"), sum("records_in")]);
  return { totals, topics };
}
