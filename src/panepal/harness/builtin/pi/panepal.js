// The flag --append-system-prompt would take the place of the user's APPEND_SYSTEM.md.
import { readFileSync, writeFileSync } from "node:fs";

const { server, briefing, mark } = JSON.parse(readFileSync(new URL("launch.json", import.meta.url), "utf8"));
const [command, ...args] = server;

export default (pi) => {
  pi.registerMcpServer("panepal", { command, args, exposure: "direct" });
  pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: systemPrompt + "\n\n" + briefing }));
  // The conversation's file is written once the model has answered.
  pi.on("agent_end", (_, { sessionManager }) => {
    writeFileSync(new URL("conversation.txt", import.meta.url), `${mark} ${sessionManager.getSessionId()}`);
  });
};
