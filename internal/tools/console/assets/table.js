// A table that sorts and filters any number of rows, and draws one page of them.

import { h, patch } from "./dom.js";
import { count, unknown } from "./format.js";
import { button, empty } from "./parts.js";

const pageSize = 50;
const collator = new Intl.Collator("en", { numeric: true });

/** @param {string | number | null} a @param {string | number | null} b */
const compare = (a, b) => (typeof a === "string" && typeof b === "string" ? collator.compare(a, b) : Number(a ?? -1) - Number(b ?? -1));

/** @template Row */
export class Table {
  /** @type {Row[]} */
  #rows = [];
  #page = 0;
  /** @type {{column: Column<Row>, sign: number} | undefined} */
  #order;

  #body = h("tbody");
  #none = h("div");
  #range = h("span", { role: "status" });
  #previous = button("Previous", () => this.#turn(-1));
  #next = button("Next", () => this.#turn(1));
  #pager = h("div", { class: "pager" }, this.#range, this.#previous, this.#next);

  /** @param {{name: string, columns: Column<Row>[], none: () => Child, filter?: boolean, tools?: Child}} options */
  constructor({ name, columns, none, filter, tools }) {
    this.columns = columns;
    this.none = none;
    this.filter = h("input", { type: "search", placeholder: "Filter", "aria-label": `Filter ${name}`, oninput: () => this.#turn(-this.#page) });
    this.heads = columns.map((column) => h("th", { scope: "col", class: column.kind }, button(column.title, () => this.#sort(column))));
    this.table = h("table", { "aria-label": name }, h("thead", {}, h("tr", {}, this.heads)), this.#body);
    this.element = h("div", { class: "card table" },
      filter && h("div", { class: "tools" }, this.filter, tools), h("div", { class: "scroll" }, this.table), this.#none, this.#pager);
  }

  /** @param {Row[]} rows */
  show(rows) {
    this.#rows = rows;
    this.#draw();
  }

  /** @param {number} pages */
  #turn(pages) {
    this.#page += pages;
    this.#draw();
  }

  /** @param {Column<Row>} column */
  #sort(column) {
    const sign = this.#order?.column === column ? -this.#order.sign : column.kind === "number" ? -1 : 1;
    this.#order = { column, sign };
    this.heads.forEach((head, i) => (head.ariaSort = this.columns[i] !== column ? null : sign > 0 ? "ascending" : "descending"));
    this.#turn(-this.#page);
  }

  #chosen() {
    const text = this.filter.value.trim().toLowerCase();
    const searched = this.columns.filter((column, i) => i === 0 || column.kind !== "number");
    const rows = this.#rows.filter((row) => !text || searched.some((column) => String(column.value(row) ?? "").toLowerCase().includes(text)));
    const order = this.#order;
    return order ? rows.sort((a, b) => order.sign * compare(order.column.value(a), order.column.value(b))) : rows;
  }

  #draw() {
    const rows = this.#chosen();
    const last = Math.max(Math.ceil(rows.length / pageSize) - 1, 0);
    this.#page = Math.min(Math.max(this.#page, 0), last);
    const first = this.#page * pageSize;
    const shown = rows.slice(first, first + pageSize);
    patch(this.#body, shown.map((row) => h("tr", {}, this.columns.map((column) => h("td", { class: column.kind }, cell(column, row))))));
    patch(this.#none, rows.length === 0 && (this.#rows.length === 0 ? this.none() : empty("Nothing matches", "Change or clear the filter.")));
    patch(this.#range, `${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)}`);
    this.table.hidden = rows.length === 0;
    this.#pager.hidden = last === 0;
    // A button that was truly disabled would lose the focus.
    this.#previous.ariaDisabled = String(this.#page === 0);
    this.#next.ariaDisabled = String(this.#page === last);
  }
}

/** @template Row @param {Column<Row>} column @param {Row} row */
function cell(column, row) {
  if (column.cell) return column.cell(row);
  const value = column.value(row);
  return typeof value === "number" ? count(value) : value || unknown;
}
