import { logIn } from "../api.js";
import { form } from "../dialog.js";
import { h } from "../dom.js";
import { field, select } from "../parts.js";

const byPreference = ["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER"];

/** @param {string[]} mechanisms @param {() => void} done */
export function login(mechanisms, done) {
  const mechanism = select(Object.fromEntries(byPreference.filter((name) => mechanisms.includes(name)).map((name) => [name, name])));
  const user = h("input", { autocomplete: "username", autocapitalize: "none", spellcheck: "false" });
  const password = h("input", { type: "password", autocomplete: "current-password" });
  const token = h("input", { type: "password", autocomplete: "off" });
  const byPassword = h("div", { class: "stack" }, field("User", user), field("Password", password));
  const byToken = field("Access token", token);
  mechanism.onchange = () => (byToken.hidden = !(byPassword.hidden = mechanism.value === "OAUTHBEARER"));
  mechanism.dispatchEvent(new Event("change"));
  const submit = () => logIn({ mechanism: mechanism.value, user: user.value, password: byToken.hidden ? password.value : token.value.trim() }).then(done);
  return h("div", { class: "card stack" },
    h("div", {}, h("h1", {}, "Log in"), h("p", { class: "note" }, "Use your Kafka credentials. You act under your own ACLs.")),
    form("Log in", submit, byPassword, byToken, mechanism.length > 1 && field("Mechanism", mechanism)));
}
