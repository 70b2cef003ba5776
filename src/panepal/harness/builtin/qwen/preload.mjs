import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

const { env } = process;
const folder = path.dirname(fileURLToPath(import.meta.url));
const read = (file) => (fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : {});
const system = process.platform === "darwin" ? "/Library/Application Support/QwenCode" : "/etc/qwen-code";
const beside = env.QWEN_CODE_SYSTEM_SETTINGS_PATH ? path.dirname(env.QWEN_CODE_SYSTEM_SETTINGS_PATH) : system;
const copy = path.join(folder, "system-defaults.json");

try {
  const theirs = env.PANEPAL_QWEN_DEFAULTS || env.QWEN_CODE_SYSTEM_DEFAULTS_PATH || path.join(beside, "system-defaults.json");
  const settings = { $version: 4, hooks: {}, ...read(theirs) };
  // A suggested prompt differs from a draft by its color alone, and would hold every wake.
  settings.ui = { enableFollowupSuggestions: false, ...settings.ui };
  // A Qwen that this one runs as a command inherits the hooks, and is not this agent.
  const add = (name, event, command) => {
    const hooks = [{ type: "command", name, command: `[ -n "$QWEN_CODE" ] || (${command})` }];
    (settings.hooks[event] ??= []).push({ hooks });
  };
  const mark = fs.readFileSync(path.join(folder, "mark.txt"), "utf8");
  add("panepal-resume", "UserPromptSubmit", `{ echo ${mark}; cat; } > "$PANEPAL_QWEN_NOTE"`);
  for (const event of env.PANEPAL_QWEN_EVENTS?.split(" ") ?? []) add("panepal-turns", event, env.PANEPAL_QWEN_HOOK);
  fs.writeFileSync(copy, JSON.stringify(settings));
  env.PANEPAL_QWEN_NOTE = path.join(folder, "conversation.txt");
  env.PANEPAL_QWEN_DEFAULTS = theirs;
  env.QWEN_CODE_SYSTEM_DEFAULTS_PATH = copy;
} catch {
  // Defaults that are not plain JSON stay in force, and there are no hooks.
}
delete env.PANEPAL_QWEN_PRELOAD;
