// Kilo empties its box at Enter, and looks idle until its server has prepared the turn, which can
// take seconds. This runs in the server's thread, and has the screen show the turn at once. A plugin
// for the screen's own thread would make Kilo install packages into the project's `.kilo` folder.
const PROMPT = /\/session\/(ses_\w+)\/(?:message|command)(?:\?|$)/;
// A prompt that fails before its turn begins changes no status, so the progress bar has a time limit.
const PREPARES_WITHIN_MS = 30_000;
const working = new Set();
const timers = new Map();

function show(sessionID, type) {
  const payload = { type: "session.status", properties: { sessionID, status: { type } } };
  postMessage(JSON.stringify({ type: "rpc.event", event: "global.event", data: { directory: "global", payload } }));
}

function received({ input }) {
  const session = input?.method === "POST" && PROMPT.exec(input.url)?.[1];
  if (!session || working.has(session)) return;
  show(session, "busy");
  clearTimeout(timers.get(session));
  timers.set(session, setTimeout(show, PREPARES_WITHIN_MS, session, "idle"));
}

if (!Bun.isMainThread) {
  addEventListener("message", ({ data }) => {
    try {
      received(JSON.parse(data));
    } catch {
      // Kilo's own listener deals with a message that is not JSON.
    }
  });
}

export const PanepalProgress = async () => ({
  event: async ({ event: { type, properties } }) => {
    if (type !== "session.status") return;
    clearTimeout(timers.get(properties.sessionID));
    if (properties.status.type === "idle") working.delete(properties.sessionID);
    else working.add(properties.sessionID);
  },
});
