import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { fileURLToPath } from "node:url";

const ours = (process.env.PANEPAL_KIMI_PLUGINS ?? "").split(" ").filter(Boolean).concat("panepal");
const entryOf = (id) => ({ id, root: fileURLToPath(new URL(id, import.meta.url)), source: "local-path", enabled: true });
const withPlugins = (text, added) => {
  const list = JSON.parse(text);
  const plugins = [...list.plugins.filter(({ id }) => !ours.includes(id)), ...added];
  return JSON.stringify({ ...list, plugins }, null, 2);
};
const { readFile, writeFile } = fs.promises;

fs.promises.readFile = (file, ...rest) => {
  const read = readFile(file, ...rest);
  if (!String(file).endsWith("/plugins/installed.json")) return read;
  const orNone = (error) => (error.code === "ENOENT" ? '{"version": 1, "plugins": []}' : Promise.reject(error));
  return read.catch(orNone).then((text) => withPlugins(text, ours.map(entryOf)));
};
fs.promises.writeFile = (file, data, ...rest) =>
  writeFile(file, String(file).endsWith("/plugins/installed.json.tmp") ? withPlugins(data, []) : data, ...rest);
syncBuiltinESMExports();

// What Kimi starts is not ours.
if (/kimi/.test(process.argv[1])) delete process.env.PANEPAL_KIMI_PRELOAD;
