const prefix = "mcp__relay__";

function addServer(pi, env) {
  const [command, ...args] = relay.server;
  // Unless they are direct, the model is not shown the tools.
  pi.registerMcpServer("relay", { command, args, env, exposure: "direct", timeout: relay.callSeconds });
}

// answerDoctor prints whether a session gets relay's tools, and tells the broker nothing.
function answerDoctor(pi) {
  const hasTools = () => pi.getActiveTools().includes(prefix + relay.readTool);
  addServer(pi, { [relay.checkVariable]: "1" });
  // This event comes once every extension has seen the session start. No event tells that a server has connected.
  pi.on("resources_discover", async () => {
    const hasMCP = pi.getCommands().some(({ name }) => name === "mcp");
    const late = Date.now() + 15_000;
    while (hasMCP && !hasTools() && Date.now() < late) await new Promise((resolve) => setTimeout(resolve, 50));
    process.stderr.write(`\nrelay check: ${hasTools() ? "tools" : hasMCP ? "no tools" : "no MCP"}\n`);
  });
}

export default function (pi) {
  if (process.env[relay.checkVariable]) return answerDoctor(pi);
  let bridge;
  // typed is a person's prompt, from when it is entered until its turn begins.
  let typed;
  // last is the model's latest message in this turn.
  let last;
  // compacting is set during a compaction that is part of no turn.
  let compacting = false;
  const notice = (doorbell) => ({ customType: "relay", content: doorbell, display: true });
  // on handles an event, while this copy of the extension speaks for the process.
  const on = (name, handler) => pi.on(name, (event) => bridge && handler(event));

  pi.registerFlag("no-relay", { type: "boolean", description: "Run without relay" });

  pi.on("session_start", async (_, ctx) => {
    if (bridge || pi.getFlag("no-relay")) return;
    bridge = Bridge.open({
      cwd: ctx.cwd,
      prefix,
      oneShot: ctx.mode !== "tui" && ctx.mode !== "rpc",
      canWake: () => true,
      show: (text) => ctx.ui.notify(text, "info"),
      wake: ({ doorbell }) => pi.sendMessage(notice(doorbell), { triggerTurn: true, deliverAs: "steer" }),
    });
    if (!bridge) return;
    bridge.conversation = ctx.sessionManager.getSessionId();
    addServer(pi, bridge.variables);
    await bridge.start();
  });

  on("session_shutdown", async ({ reason }) => {
    const closing = bridge;
    bridge = undefined;
    await (reason === "quit" ? closing.report("end") : closing.ended());
    closing.close();
  });

  on("input", async ({ text, source, streamingBehavior }) => {
    typed = source === "extension" ? undefined : text;
    if (typed === undefined || !streamingBehavior) return;
    // It joins the turn that is running.
    typed = undefined;
    const doorbell = await bridge.prompted(text);
    if (doorbell) pi.sendMessage(notice(doorbell), { triggerTurn: false });
  });

  on("before_agent_start", async () => {
    const prompt = typed;
    typed = undefined;
    const doorbell = prompt !== undefined && (await bridge.prompted(prompt));
    return doorbell ? { message: notice(doorbell) } : undefined;
  });

  on("agent_start", () => {
    last = undefined;
    bridge.began();
  });
  on("agent_end", ({ messages }) => {
    last = messages.findLast((message) => message.role === "assistant");
  });
  on("agent_settled", async ({ aborted }) => {
    const texts = last?.content.filter((block) => block.type === "text").map((block) => block.text);
    await bridge.ended({ finished: !aborted && last?.stopReason === "stop", last_assistant_message: texts?.join("\n") });
  });

  on("session_before_compact", () => {
    compacting = !bridge.busy;
    bridge.began();
  });
  for (const name of ["session_compact", "session_compact_failed"]) {
    on(name, () => {
      if (compacting) bridge.ended();
      compacting = false;
    });
  }

  // A dialog that opens between turns is one that the person has just asked for.
  on("ui_prompt_start", ({ title }) => void (bridge.busy && bridge.asks({ title })));
  on("ui_prompt_end", () => void (bridge.asking && bridge.asks()));

  on("tool_result", async ({ toolName, input, content, structuredContent, isError, parentToolCallId }) => {
    const doorbell = await bridge.toolEnded({ tool: toolName, args: input, content, failed: isError, aside: Boolean(parentToolCallId) });
    return doorbell ? { content: [...content, { type: "text", text: doorbell }], structuredContent } : undefined;
  });
}
