// pi has no hooks, and writes its transcript late, so this extension stands in for both.
import { execFile } from "node:child_process";
import { appendFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const transcript = fileURLToPath(new URL("events.jsonl", import.meta.url));
const notify = fileURLToPath(new URL("notify.sh", import.meta.url));
const record = (event) => appendFileSync(transcript, JSON.stringify(event) + "\n");
const hook = (event) => new Promise((done) => {
  const { stdin } = execFile("/bin/sh", [notify], { timeout: 10_000 }, (_, text) => done(text));
  stdin.on("error", () => {}).end(JSON.stringify({ ...event, transcript }));
});
const textOf = ({ content }) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");

export default (pi) => {
  let lastReply;
  pi.on("before_agent_start", async ({ prompt }) => {
    const content = await hook({ event: "started", prompt });
    record({ event: "started" });
    if (content) return { message: { customType: "panepal", content, display: false } };
  });
  pi.on("tool_result", async ({ parentToolCallId, input, content }) => {
    // The result of a call from inside a script may never reach the model.
    const text = !parentToolCallId && (await hook({ event: "step", files: input.path ?? input.command }));
    if (text) return { content: [...content, { type: "text", text }] };
  });
  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return record({ receipts: textOf(message).match(/panepal-receipt-\w+/g) });
    lastReply = message;
    if (["error", "aborted"].includes(message.stopReason)) return;
    const { usage, provider, model, timestamp } = message;
    record({ id: String(timestamp), usage, model: provider + "/" + model, answer: textOf(message) || null });
  });
  // This comes after pi's own retries.
  pi.on("agent_settled", ({ aborted }) => {
    const error = lastReply?.stopReason === "error" && (lastReply.errorMessage ?? "API error");
    record(aborted ? { event: "interrupted" } : error ? { event: "failed", error } : { event: "done" });
    lastReply = undefined;
  });
};
