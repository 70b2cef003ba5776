// OpenCode keeps conversations in a database, so a plugin notes which one this agent is in.
import { readFileSync, rmSync, writeFileSync } from "node:fs";

const mark = readFileSync(new URL("mark.txt", import.meta.url), "utf8");
const note = new URL("conversation.txt", import.meta.url);
const subAgents = new Set();
let current;

if (process.env.PANEPAL_FETCH_RETRIES) process.env.npm_config_fetch_retries = process.env.PANEPAL_FETCH_RETRIES;
else delete process.env.npm_config_fetch_retries;

export const Panepal = async () => ({
  "chat.message": async ({ sessionID }) => {
    if (subAgents.has(sessionID)) return;
    current = sessionID;
    writeFileSync(note, `${mark} ${sessionID}`);
  },
  event: async ({ event: { type, properties } }) => {
    if (type === "session.created" && properties.info.parentID) subAgents.add(properties.info.id);
    if (type === "session.deleted" && properties.info.id === current) rmSync(note, { force: true });
  },
});
