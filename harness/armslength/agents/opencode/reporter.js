// A plugin for OpenCode, whose own output leaves out a call until it ends, and all that subagents
// do. It prints those. It changes no text that the model is sent.
export const Reporter = async () => {
  process.env.PATH += ":/opt/agent/tools"; // ripgrep, which the other agents' shells have too
  const subagents = new Set();
  const started = new Set();

  function typeOf(part, isSubagent) {
    const status = part.type === "tool" && part.state.status;
    if (status === "running" && !started.has(part.id)) {
      started.add(part.id);
      return "tool_start";
    }
    if (!isSubagent) return undefined;
    if (status === "completed" || status === "error") return "tool_use";
    if (part.type === "text" && part.time?.end) return "text";
    if (part.type === "step-finish") return "step_finish";
  }

  return {
    // A subagent or command whose provider is out of reach would fail. It gets the run's model.
    async config(settings) {
      const { agent = {}, command = {} } = settings;
      for (const entry of [...Object.values(agent), ...Object.values(command)]) {
        if (!settings.enabled_providers.includes(entry.model?.split("/")[0])) delete entry.model;
      }
    },

    async event({ event }) {
      const { info, part } = event.properties ?? {};
      if (event.type === "session.created" && info.parentID) subagents.add(info.id);
      if (event.type !== "message.part.updated") return;
      const subagent = subagents.has(part.sessionID) ? part.sessionID : undefined;
      const type = typeOf(part, subagent);
      if (type) process.stdout.write(JSON.stringify({ type, subagent, part }) + "\n");
    },
  };
};
