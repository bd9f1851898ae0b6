import { live } from "../live.js";
import { badge, code, empty, heading } from "../parts.js";
import { Table } from "../table.js";

/** @param {string} name such as DESCRIBE_CONFIGS */
const words = (name) => name.toLowerCase().replaceAll("_", " ");

/** @param {View} view */
export function acls({ signal }) {
  let enforced = false;
  /** @type {Table<ACL>} */
  const table = new Table({
    name: "ACLs",
    filter: true,
    none: () => enforced
      ? empty("No ACLs", code("odradek acl create"), " gives a user rights.")
      : empty("This cluster allows everything", "It has no ACLs until its nodes have ", code("authorizer.class.name"), "."),
    columns: [
      { title: "Principal", value: (a) => a.principal },
      { title: "Permission", value: (a) => a.permission, cell: (a) => badge(words(a.permission), a.permission === "ALLOW" ? "good" : "bad") },
      { title: "Operation", value: (a) => words(a.operation) },
      { title: "Resource", value: (a) => words(a.resource_type) },
      { title: "Name", kind: "code", value: (a) => a.name, cell: (a) => [a.name, a.pattern === "PREFIXED" && badge("prefix")] },
      { title: "Host", value: (a) => (a.host === "*" ? "any" : a.host) },
    ],
  });
  function show(/** @type {ACL[] | null} */ all) {
    enforced = all !== null;
    table.show(all ?? []);
  }
  return [heading("ACLs"), live({ path: "acls", every: 10_000, signal }, show, table.element)];
}
