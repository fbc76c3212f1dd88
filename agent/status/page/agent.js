// Asking the agent.

const GIVE_UP_MS = 60 * 1000;

/**
 * `now` is by the agent's clock, which wrote the document's times and may differ from the browser's.
 * @param {string} path
 * @returns {Promise<{body: unknown, now: number}>}
 */
export async function ask(path) {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), GIVE_UP_MS);
  try {
    const reply = await fetch(path, { signal: patience.signal });
    if (!reply.ok) throw new Error(`${path}: HTTP ${reply.status}`);
    return { body: await reply.json(), now: Date.parse(reply.headers.get("Date") || "") || Date.now() };
  } finally {
    clearTimeout(timer);
  }
}
