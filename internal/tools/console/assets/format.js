// Numbers and times as people read them.

export const unknown = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number | null} n */
export const count = (n) => (n === null ? unknown : whole.format(n));

/** @param {number} n */
export const roughly = (n) => short.format(n);

/** @param {number} n @param {string} one @param {string} many */
export const several = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** @param {number | null} n */
export function bytes(n) {
  if (n === null) return unknown;
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let power = 0;
  for (; n >= 999.5 && power < units.length - 1; power++) n /= 1000;
  return `${threeDigits.format(n)} ${units[power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  /** @type {[number, string][]} */
  const units = [[86_400_000, "d"], [3_600_000, "h"], [60_000, "min"], [1000, "s"]];
  const [size, name] = units.find(([size]) => ms >= 2 * size) ?? [1000, "s"];
  return `${count(Math.max(ms, 0) / size)} ${name}`;
}

/** Gives the local time, to the millisecond. @param {number | string} when */
export function time(when) {
  const local = new Date(+new Date(when) - new Date(when).getTimezoneOffset() * 60_000);
  return Number.isNaN(+local) || when === -1 ? String(when) : local.toISOString().replace("T", " ").replace("Z", "");
}

/** @param {number} when */
export const clock = (when) => time(when).slice(11, 19);

/** @param {string} text */
export const sentence = (text) => text.replace(/^./, (c) => c.toUpperCase()).replace(/([^.!?])$/, "$1.");
