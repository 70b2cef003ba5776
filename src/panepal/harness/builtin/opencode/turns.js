import { execFile } from "node:child_process";
import { appendFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const transcript = fileURLToPath(new URL("events.jsonl", import.meta.url));
const LONG_WAIT_MS = 60_000;
// An OpenCode that the agent starts loads this plugin too, and must not speak for the agent.
const command = process.env.PANEPAL_HOOK;
delete process.env.PANEPAL_HOOK;
const subAgents = new Set();
const replies = new Set();
let isRunning = false;
let isStalled = false;

const record = (event) => appendFileSync(transcript, JSON.stringify(event) + "\n");
const hook = (event) => new Promise((done) => {
  const { stdin } = execFile("/bin/sh", ["-c", command], { timeout: 10_000 }, (_, text) => done(text));
  stdin.on("error", () => {}).end(JSON.stringify({ ...event, transcript }));
});
// An error in a plugin would lose the user's prompt.
const quietly = (handler) => (...given) => handler(...given).catch(() => {});

async function prompted({ sessionID }, { message, parts }) {
  if (subAgents.has(sessionID)) return;
  isRunning = true;
  const text = await hook({ event: "started", prompt: parts.find((part) => part.text)?.text });
  record({ event: "started" });
  const id = parts.at(-1).id + "p";
  if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
}

async function toolEnded({ sessionID, args }, result) {
  const files = args?.filePath ?? args?.patchText ?? args?.command;
  const text = isRunning && !subAgents.has(sessionID) && (await hook({ event: "step", files }));
  if (text && Array.isArray(result.content)) result.content.push({ type: "text", text });
  else if (text) result.output += "\n\n" + text;
}

async function happened({ event: { type, properties } }) {
  const { info, part, error, status } = properties;
  if (type === "session.created" && info.parentID) subAgents.add(info.id);
  const isOwn = !subAgents.has(properties.sessionID ?? (info ?? part)?.sessionID);
  if (type === "message.updated" && info.role === "assistant") {
    replies.add(info.id);
    const { id, tokens, providerID, modelID } = info;
    if (info.finish && !info.error) record({ id, tokens, model: providerID + "/" + modelID });
  }
  if (!isOwn) return;
  if (type === "message.part.updated") {
    const receipts = (part.text ?? part.state?.output ?? "").match(/panepal-receipt-\w+/g);
    if (receipts) record({ receipts });
    if (part.type === "text" && part.time?.end && replies.has(part.messageID)) record({ answer: part.text });
  } else if (type === "session.error" && isRunning) {
    isRunning = false;
    const words = [error?.data?.statusCode, error?.data?.message ?? error?.name].join(" ");
    record(error?.name === "MessageAbortedError" ? { event: "interrupted" } : { event: "failed", error: words });
  } else if (type === "session.status" && status.type === "retry" && status.next > Date.now() + LONG_WAIT_MS) {
    isStalled = true;
    record({ event: "stalled", error: status.message, lifts_at: status.next / 1000 });
  } else if (type === "session.status" && status.type === "busy" && isStalled) {
    isStalled = false;
    await hook({ event: "started" });
  } else if (type === "session.idle") {
    if (isRunning && !isStalled) record({ event: "done" });
    isRunning = isStalled = false;
  }
}

export const PanepalTurns = async () => command ? {
  "chat.message": quietly(prompted),
  "tool.execute.after": quietly(toolEnded),
  event: quietly(happened),
} : {};
