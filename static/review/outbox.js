// Actions wait here, in order, until the server says that they are on disk. Each has its own key in
// localStorage, so that tabs never overwrite each other, and an id, so that sending one twice is harmless.

const BATCH = 50;
const PATIENCE = 8000;
// Browsers let only small requests outlive their page.
const KEEPALIVE_LIMIT = 15_000;

// Half an emoji, where a note or a passage was cut, is not valid JSON to the server.
const wellFormed = (_, value) => (typeof value === "string" ? value.replace(/\p{Cs}/gu, "\ufffd") : value);

// Read each time, because signing in again, perhaps in another tab, changes it.
const token = () => document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];

export class Outbox extends EventTarget {
  #own = new Map(); // this tab's actions, which also covers browsers that forbid storage
  #last = 0;
  #sending = false;
  #retry;
  #delay = 250;
  state = "saved";
  isDurable = true;
  // The assignment whose comparison the screen is waiting to show. The server sends, and records, no other.
  comparing = null;

  constructor({ owner, member, sync }) {
    super();
    Object.assign(this, { prefix: `healthbench:${owner}:`, member: Number(member), url: sync });
    addEventListener("online", () => this.flush());
    addEventListener("focus", () => this.flush());
  }

  add(action) {
    if (!this.url) return action; // a preview keeps and sends nothing
    // Keys sort in the order of the actions, even if the clock is put back.
    const latest = Number(this.#entries().at(-1)?.[0].slice(this.prefix.length).split(":")[0] ?? 0);
    this.#last = Math.max(Date.now(), this.#last + 1, latest + 1);
    action.id = crypto.getRandomValues(new Uint32Array(2)).reduce((id, n) => id + n.toString(36), "");
    const key = `${this.prefix}${this.#last}:${action.id}`;
    this.#own.set(key, action);
    try {
      localStorage.setItem(key, JSON.stringify(action));
    } catch {
      this.isDurable = false;
    }
    this.flush();
    return action;
  }

  pending() {
    return this.#entries().map(([, action]) => action);
  }

  async drained() {
    while (this.pending().length) {
      this.flush();
      await new Promise((resolve) => this.addEventListener("idle", resolve, { once: true }));
    }
  }

  post(url, message) {
    const body = JSON.stringify({ member: this.member, ...message }, wellFormed);
    return fetch(url, {
      method: "POST",
      headers: { Accept: "application/json", "Content-Type": "application/json", "X-CSRFToken": token() ?? "" },
      body,
      keepalive: document.hidden && body.length < KEEPALIVE_LIMIT,
      signal: AbortSignal.timeout(PATIENCE),
    });
  }

  async flush() {
    if (this.#sending) return;
    clearTimeout(this.#retry);
    this.#sending = true;
    const trouble = await this.#sendAll();
    this.#sending = false;
    this.#set(trouble ?? "saved");
    if (trouble) {
      this.#delay = Math.min(this.#delay * 2, 3000);
      this.#retry = setTimeout(() => this.flush(), this.#delay);
    } else {
      this.#delay = 250;
      this.dispatchEvent(new Event("idle"));
    }
  }

  async #sendAll() {
    for (let batch; (batch = this.#entries().slice(0, BATCH)).length; ) {
      if (this.state === "saved") this.#set("saving");
      let results;
      try {
        // While the connection is in doubt the physician may go on at any moment, and would never see it.
        const comparing = this.state === "saving" ? this.comparing : null;
        const reply = await this.post(this.url, { actions: batch.map(([, action]) => action), comparing });
        const forbidden = token() ? "refused" : "signed-out";
        if (!reply.ok) return { 401: "signed-out", 403: forbidden, 404: "refused" }[reply.status] ?? "offline";
        results = await reply.json();
      } catch {
        return "offline";
      }
      for (const [key, action] of batch) {
        // A hospital's proxy may answer in our server's place.
        if (!results?.[action.id]) return "offline";
        this.#forget(key);
        if (this.state !== "saving") this.#set("saving");
        this.dispatchEvent(new CustomEvent("result", { detail: { action, result: results[action.id] } }));
      }
    }
  }

  #entries() {
    const all = new Map(this.#own);
    try {
      for (const key of Object.keys(localStorage)) {
        if (key.startsWith(this.prefix) && !all.has(key)) all.set(key, JSON.parse(localStorage.getItem(key)));
      }
    } catch {
      this.isDurable = false;
    }
    return [...all].filter(([, action]) => action).sort(([a], [b]) => (a < b ? -1 : 1));
  }

  #forget(key) {
    this.#own.delete(key);
    try {
      localStorage.removeItem(key);
    } catch {
      this.isDurable = false;
    }
  }

  #set(state) {
    this.state = state;
    this.dispatchEvent(new Event("state"));
  }
}
