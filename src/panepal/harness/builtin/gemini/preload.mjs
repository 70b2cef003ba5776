import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

const ours = (from, name) => path.relative(from, fileURLToPath(new URL(name, import.meta.url)));
const extensions = path.join(process.env.GEMINI_CLI_HOME || os.homedir(), ".gemini", "extensions");
const { existsSync, promises: { readdir } } = fs;

// At its start Gemini deletes each conversation that is still empty, also that of another pane.
const isAboutToBegin = (file) => {
  const status = /session-[^/]*\.jsonl$/.test(file) && fs.statSync(file, { throwIfNoEntry: false });
  const aWeek = 7 * 24 * 3600 * 1000;
  if (!status || status.size > 200_000 || Date.now() - status.mtimeMs > aWeek) return false;
  const said = /"type":"gemini"|"type":"user","content":\[\{"text":"(?!<session_context>|\/)/;
  try {
    return !said.test(fs.readFileSync(file, "utf8"));
  } catch {
    return false; // Gemini deals with a file that cannot be read.
  }
};

fs.existsSync = (file) => file === extensions || existsSync(file);
fs.promises.readdir = async (folder, options) => {
  if (folder === extensions && !options) {
    return [...(existsSync(folder) ? await readdir(folder) : []), ours(folder, "extension")];
  }
  const entries = await readdir(folder, options);
  if (typeof folder === "string" && path.basename(folder) === "chats" && !options) {
    return entries.filter((name) => !isAboutToBegin(path.join(folder, name)));
  }
  const builtInPolicies = path.join(path.dirname(fs.realpathSync(process.argv[1])), "policies");
  if (folder === builtInPolicies && options?.withFileTypes) {
    entries.push({ name: ours(folder, "policy.toml"), isFile: () => true });
  }
  return entries;
};
syncBuiltinESMExports();

// Gemini starts itself a second time with this set. What that process starts is not ours.
if (process.env.GEMINI_CLI_NO_RELAUNCH) delete process.env.PANEPAL_PRELOAD;
