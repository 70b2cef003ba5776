// Continue's sessions do not hold the briefing, so this notes which session this agent saves.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

delete process.env.PANEPAL_PRELOAD;
const mark = fs.readFileSync(new URL("mark.txt", import.meta.url), "utf8");
const { writeFileSync } = fs;
fs.writeFileSync = (file, ...rest) => {
  const id = String(file).match(/sessions\/([\da-f-]{36})\.json$/)?.[1];
  if (id) writeFileSync(new URL("conversation.txt", import.meta.url), `${mark} ${id}`);
  return writeFileSync(file, ...rest);
};
syncBuiltinESMExports();
