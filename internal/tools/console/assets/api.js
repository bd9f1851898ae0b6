// Requests to the node. The session's key is kept in the origin's storage, where no other port can see it.

const keyName = "odradek-session";

/** Fires "ended" when the node no longer knows the session. */
export const session = new EventTarget();

export class Problem extends Error {
  /** @param {{status: number, error: string}} reply */
  constructor({ status, error }) {
    super(error);
    this.status = status;
  }
}

/** @typedef {Record<string, string | number>} Params */

/** @param {string} path @param {Params} params @param {RequestInit} init */
async function request(path, params, init) {
  const query = new URLSearchParams(Object.entries(params).map(([name, value]) => [name, String(value)]));
  const headers = { "Odradek-Session": localStorage.getItem(keyName) ?? "", "Content-Type": "application/json" };
  const response = await fetch(`api/${path}?${query}`, { ...init, headers }).catch((error) => {
    throw init.signal?.aborted ? error : new Problem({ status: 503, error: "the node does not answer" });
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "login") session.dispatchEvent(new Event("ended"));
  const own = response.headers.get("Content-Type") === "application/json";
  throw new Problem(own ? await response.json() : { status: response.status, error: (await response.text()).slice(0, 200) });
}

/** @param {string} path @param {Params} params @param {AbortSignal} [signal] */
export const get = async (path, params = {}, signal) => (await request(path, params, { signal })).json();

/** @param {string} path @param {object} body @param {Params} params */
export const post = async (path, body, params = {}) => (await request(path, params, { method: "POST", body: JSON.stringify(body) })).json();

/** @param {Params} params @param {AbortSignal} signal @returns {AsyncGenerator<Found>} */
export async function* findRecords(params, signal) {
  const response = await request("records", params, { signal });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ value: "", done: true }));
    signal.throwIfAborted();
    if (done) throw new Problem({ status: 503, error: "the connection to the node was lost" });
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.map((text) => JSON.parse(text))) {
      if (line.error) throw new Problem(line);
      yield line;
      if (line.done) return;
    }
  }
}

/** @param {object} credentials */
export async function logIn(credentials) {
  localStorage.setItem(keyName, await post("login", credentials));
}

export async function logOut() {
  await post("logout", {}).finally(() => localStorage.removeItem(keyName));
}
