// The frame around the pages, and which page an address shows.

import { get, logOut, session } from "./api.js";
import { fill, h } from "./dom.js";
import { acls } from "./pages/acls.js";
import { group } from "./pages/group.js";
import { groups } from "./pages/groups.js";
import { login } from "./pages/login.js";
import { moves } from "./pages/moves.js";
import { node, nodes } from "./pages/nodes.js";
import { overview } from "./pages/overview.js";
import { topic } from "./pages/topic.js";
import { topics } from "./pages/topics.js";
import { transactions } from "./pages/transactions.js";
import { button, empty, failure, heading, route, select } from "./parts.js";

/** @type {{path: string, title: string, all: (view: View) => Child, one?: (view: View) => Child}[]} */
const pages = [
  { path: "", title: "Overview", all: overview },
  { path: "nodes", title: "Nodes", all: nodes, one: node },
  { path: "topics", title: "Topics", all: topics, one: topic },
  { path: "groups", title: "Groups", all: groups, one: group },
  { path: "moves", title: "Moves", all: moves },
  { path: "transactions", title: "Transactions", all: transactions },
  { path: "acls", title: "ACLs", all: acls },
];

const main = h("main");
const links = pages.map((page) => h("a", { href: route(page.path) }, page.title));
const brand = () => h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "Odradek");
let leave = new AbortController();

/** @param {string} text as it was typed or pasted */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function showPage() {
  leave.abort();
  leave = new AbortController();
  const [, path = "", name = "", query = ""] = location.hash.match(/^#\/?([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
  const page = pages.find((page) => page.path === path);
  links.forEach((link, i) => (link.ariaCurrent = pages[i] === page ? "page" : null));
  const draw = (name ? page?.one : page?.all) ?? (() => [heading("No such page"), empty("Nothing is at this address", "Choose a page from the menu.")]);
  fill(main, draw({ name: decoded(name), query: new URLSearchParams(query), signal: leave.signal }));
  scrollTo(0, 0);
  main.querySelector("h1")?.focus();
}

function themeChoice() {
  const choice = select({ "light dark": "System theme", light: "Light", dark: "Dark" }, localStorage.getItem("odradek-theme"));
  choice.ariaLabel = "Theme";
  choice.onchange = () => localStorage.setItem("odradek-theme", (document.documentElement.style.colorScheme = choice.value));
  document.documentElement.style.colorScheme = choice.value;
  return choice;
}

/** A slash goes to the page's filter or search. @param {KeyboardEvent} event */
function onKey(event) {
  const box = main.querySelector("input[type=search]");
  if (event.key !== "/" || !(box instanceof HTMLElement) || document.activeElement?.matches("input, textarea, select, dialog *")) return;
  event.preventDefault();
  box.focus();
}

// A new user begins with a new page, which has nothing that the last one saw.
const again = () => location.reload();

async function start() {
  const theme = themeChoice();
  const alone = (/** @type {Child} */ content) => fill(document.body, h("main", { class: "alone" }, brand(), content));
  /** @type {Session} */
  let state;
  try {
    state = await get("session");
  } catch (error) {
    alone(failure(error, "This page goes on trying."));
    setTimeout(start, 2000);
    return;
  }
  if (state.mechanisms.length > 0 && state.user === null) {
    alone(login(state.mechanisms, again));
    document.querySelector("input")?.focus();
    return;
  }
  const user = state.user !== null && h("div", { class: "user" }, h("span", {}, state.user || "With a token"), button("Log out", () => logOut().finally(again)));
  fill(document.body, h("aside", {}, brand(), h("nav", { "aria-label": "Pages" }, links), h("footer", {}, user, theme)), main);
  session.addEventListener("ended", again);
  addEventListener("hashchange", showPage);
  addEventListener("keydown", onKey);
  showPage();
}

start();
