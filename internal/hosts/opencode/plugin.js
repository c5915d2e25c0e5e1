// The conversation that the person last prompted. It outlasts the plugin, which is loaded again when settings change.
const lastPrompted = new Map();

export const Relay = async ({ client, directory }) => {
  // data returns the result of a request, or throws.
  const data = async (request) => {
    const { data, error } = await request;
    if (error) throw new Error(error.data?.message ?? error.message ?? "the host refused a request");
    return data;
  };
  const lastMessage = async (id) => (await data(client.session.messages({ path: { id }, query: { limit: 1 } }))).at(-1);
  const textOf = (parts) => parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");

  // A plugin cannot see which agent a person has picked on the first screen. Only a helper has nobody there.
  const isHelper = Boolean(process.env.RELAY_HELPER);
  // reveal shows a conversation that relay began. A terminal that is still starting misses that, so it is repeated.
  const reveal = () => {
    if (!bridge.conversation || lastPrompted.has(directory)) return;
    client.tui.publish({ body: { type: "tui.session.select", properties: { sessionID: bridge.conversation } } }).catch(() => {});
  };

  // choices returns the agent and model of a conversation's last prompt. A prompt without them would leave Plan for Build.
  const choices = async (id, ring) => {
    if ((await data(client.session.get({ path: { id } }))).revert) throw new Error("a new turn would make the last undo final");
    let { info } = (await lastMessage(id)) ?? {};
    if (info?.parentID) ({ info } = await data(client.session.message({ path: { id, messageID: info.parentID } })));
    if (info) {
      const { variant, ...model } = info.model;
      return { agent: info.agent, model, variant, system: info.system };
    }
    const [providerID, ...name] = ring.model?.split("/") ?? [];
    return { agent: ring.mode, model: providerID && { providerID, modelID: name.join("/") } };
  };

  // A toast replaces the one before it, so each repeats the lines whose time is not up.
  const duration = 10000;
  let shown = [];
  const show = (text) => {
    const now = Date.now();
    shown = [...shown.filter(({ at }) => now - at < duration).slice(-3), { text, at: now }];
    const message = shown.map(({ text }) => text).join("\n");
    client.tui.showToast({ body: { message, variant: "info", duration } }).catch(() => {});
  };

  const bridge = Bridge.open({
    cwd: directory,
    prefix: "relay_",
    canWake: () => isHelper || lastPrompted.has(directory),
    show,
    async wake(ring) {
      const id = (bridge.conversation ??= (await data(client.session.create({ body: {} }))).id);
      const parts = [{ type: "text", text: ring.doorbell, synthetic: true }];
      await data(client.session.promptAsync({ path: { id }, body: { ...(await choices(id, ring)), parts } }));
      reveal();
    },
  });

  // Mail is for one conversation. Any other, and so any subagent, may send but not read.
  const isAside = (id) => !bridge || id !== bridge.conversation;
  const markCommands = async ({ sessionID }, { env }) => {
    if (sessionID && isAside(sessionID)) Object.assign(env, { RELAY_MAIN_CONVERSATION: "main", RELAY_OWN_CONVERSATION: sessionID });
  };
  if (!bridge) return { "shell.env": markCommands };
  bridge.conversation = lastPrompted.get(directory);
  await bridge.start();

  const ending = async (id) => {
    const { info, parts = [] } = (await lastMessage(id).catch(() => {})) ?? {};
    return { finished: Boolean(info?.finish) && info.finish !== "tool-calls" && !info.error, last_assistant_message: textOf(parts) };
  };
  const questions = new Map();

  return {
    async config(config) {
      config.mcp ??= {};
      config.mcp.relay ??= { type: "local", command: relay.server, environment: bridge.variables, timeout: relay.callSeconds * 1000 };
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const typed = parts.filter((part) => !part.synthetic && !part.ignored);
      if (typed.length === 0) return;
      if (isAside(sessionID)) {
        const session = await data(client.session.get({ path: { id: sessionID } })).catch(() => {});
        if (!session || session.parentID) return;
        bridge.conversation = sessionID;
        bridge.report("start");
      }
      const doorbell = await bridge.prompted(textOf(typed));
      // The host sorts parts by id, and wants each to have one.
      if (doorbell) parts.push({ id: parts.at(-1).id + "r", messageID: message.id, sessionID, type: "text", text: doorbell, synthetic: true });
      const first = !lastPrompted.has(directory);
      lastPrompted.set(directory, sessionID);
      if (first) bridge.report("busy"); // From now on it can be woken.
    },

    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (isAside(sessionID) && /^relay_relay_(read|send|tasks)$/.test(tool)) args.subagent = true;
    },

    async "tool.execute.after"({ tool, sessionID, args }, result) {
      if (!result) return;
      const doorbell = await bridge.toolEnded({ tool, args, content: result.content, failed: result.isError, aside: isAside(sessionID) });
      if (!doorbell) return;
      if (result.content) result.content.push({ type: "text", text: doorbell });
      else result.output += "\n\n" + doorbell;
    },

    "shell.env": markCommands,

    async event({ event: { type, properties: about } }) {
      switch (type) {
        case "session.status":
          if (about.status.type !== "idle") {
            if (!isAside(about.sessionID)) bridge.began();
          } else if (!isAside(about.sessionID)) {
            questions.clear();
            if (bridge.busy) bridge.ended(ending(about.sessionID));
            reveal();
          }
          break;
        case "permission.asked":
        case "question.asked":
          questions.set(about.id, { tool: about.permission });
          bridge.asks(questions.values().next().value);
          reveal();
          break;
        case "permission.replied":
        case "question.replied":
        case "question.rejected":
          if (questions.delete(about.requestID)) bridge.asks(questions.values().next().value);
          break;
        case "message.part.updated": {
          const { tool, state } = about.part;
          // A call that fails has no tool.execute.after.
          if (state?.status === "error") bridge.toolEnded({ tool, args: state.input, failed: true, aside: true });
        }
      }
    },

    dispose: async () => bridge.close(),
  };
};
