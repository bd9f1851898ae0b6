// Lines over time.

import { h, patch, svg } from "./dom.js";
import { clock, unknown } from "./format.js";

const width = 1000;
const height = 100;
const leastSpan = 60_000;
/** Samples further apart than this are not joined, since nobody was looking. */
const gap = 45_000;

/** Gives 2, 4, 6, 8 or 10 times a power of ten, which halves well. @param {number} n */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return Math.max(Math.ceil(n / power / 2), 1) * 2 * power;
}

/** @param {Sample[]} samples */
function scaleOf(samples) {
  const end = samples.at(-1)?.[0] ?? Date.now();
  const start = Math.min(samples[0]?.[0] ?? end, end - leastSpan);
  return { start, end, top: ceiling(Math.max(0, ...samples.flatMap((sample) => sample.slice(1)))) };
}

/** @param {Sample[]} samples @param {number} line from 1 on */
function paths(samples, line) {
  const { start, end, top } = scaleOf(samples);
  /** @type {string[][][]} */
  const runs = [];
  samples.forEach((sample, i) => {
    if (i === 0 || sample[0] - samples[i - 1][0] > gap) runs.push([]);
    runs.at(-1)?.push([((sample[0] - start) / (end - start)) * width, (1 - sample[line] / top) * height].map((n) => n.toFixed(1)));
  });
  return svg("g", { class: `line${line}` },
    svg("path", { class: "area", d: runs.map((run) => `M${run[0][0]},${height}L${run.join(" ")}V${height}z`).join("") }),
    svg("path", { d: runs.map((run) => `M${run[0]}L${run.join(" ")}`).join("") }));
}

const canvas = { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" };

/** @param {Sample[]} samples */
export const sparkline = (samples) => svg("svg", { class: "spark", ...canvas }, paths(samples, 1));

export class Chart {
  /** @type {Sample[]} */
  #samples = [];
  /** Where the pointer is, from 0 to 1. @type {number | undefined} */
  #pointer;

  #legend = h("div", { class: "legend" });
  #values = h("div", { class: "values" });
  #times = h("div", { class: "times" });
  #plot = svg("svg", { ...canvas, onpointermove: (event) => this.#point(event), onpointerleave: () => this.#point() });

  /** @param {string} title @param {string[]} lines @param {(n: number) => string} format */
  constructor(title, lines, format) {
    this.lines = lines;
    this.format = format;
    this.element = h("figure", { class: "card chart" }, h("figcaption", {}, h("h2", {}, title), this.#legend), this.#values, this.#plot, this.#times);
  }

  /** @param {Sample[]} samples */
  show(samples) {
    this.#samples = samples;
    const { start, end, top } = scaleOf(samples);
    const wanted = start + (this.#pointer ?? 1) * (end - start);
    const sample = samples.find(([at]) => at >= wanted);
    const pointed = this.#pointer !== undefined && sample;
    patch(this.#legend, pointed && h("span", {}, clock(pointed[0])),
      this.lines.map((name, i) => h("span", { class: `line${i + 1}` }, name, " ", h("b", {}, sample ? this.format(sample[i + 1]) : unknown))));
    patch(this.#values, [top, top / 2, 0].map((n) => h("span", {}, this.format(n))));
    patch(this.#times, [start, (start + end) / 2, end].map((at) => h("span", {}, clock(at))));
    const cursor = pointed ? `M${((pointed[0] - start) / (end - start)) * width},0V${height}` : "";
    patch(this.#plot, svg("path", { class: "grid", d: `M0,0H${width}M0,${height / 2}H${width}M0,${height}H${width}${cursor}` }),
      this.lines.map((_, i) => paths(samples, i + 1)));
  }

  /** @param {PointerEvent} [event] */
  #point(event) {
    const box = this.#plot.getBoundingClientRect();
    this.#pointer = event && Math.min((event.clientX - box.left) / box.width, 1);
    this.show(this.#samples);
  }
}
