import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

// relay knows an agent by its process, so only one copy of the plugin in a process may speak for it.
const holder = Symbol.for("relay.bridge");

// A Bridge passes an agent's events to relayctl, and doorbells back to the agent.
class Bridge {
  // busy is set during a turn, and asking while the agent waits for its user.
  busy = false;
  asking;
  conversation;
  #inbox;
  #held;
  #reports = Promise.resolve();

  // open returns undefined if the process has a bridge already.
  //
  // The host has the agent's folder in cwd, the prefix that it gives relay's tools, and whether the run is oneShot.
  // Its show(text) shows lines to the person alone. Its wake(ring) begins a turn, if canWake() allows that.
  static open(host) {
    return globalThis[holder] ? undefined : (globalThis[holder] = new Bridge(host));
  }

  constructor(host) {
    this.host = host;
    this.variables = { [relay.pidVariable]: String(process.pid), [relay.oneShotVariable]: host.oneShot ? "1" : "0" };
  }

  // start registers the agent. Without an inbox, it is told of mail on its next turn.
  async start() {
    if (!this.host.oneShot) await this.#listen().catch(() => {});
    await this.report("start");
  }

  close() {
    delete globalThis[holder];
    this.server?.close();
    if (this.folder) rmSync(this.folder, { recursive: true, force: true });
  }

  async #listen() {
    this.folder = mkdtempSync(join(tmpdir(), "relay-")); // Only this user can enter it.
    const path = join(this.folder, "inbox");
    this.server = createServer((socket) => {
      socket.on("error", () => {});
      createInterface({ input: socket })
        .on("error", () => {})
        .once("line", async (line) => {
          const failure = await this.#ring(line).catch((error) => String(error?.message ?? error));
          socket.end(JSON.stringify({ failure }) + "\n");
        });
    });
    await new Promise((resolve, reject) => this.server.on("error", reject).listen(path, resolve));
    this.server.unref();
    this.#inbox = path;
  }

  // A doorbell that comes during a turn waits for the next tool's result, so it disturbs no open question.
  // If the turn ends first, the broker rings again.
  async #ring(line) {
    const ring = JSON.parse(line);
    if (this.busy) this.#held = ring.doorbell;
    else await this.host.wake(ring);
  }

  // report tells relayctl of an event, after all earlier ones. The details may be a promise.
  // It returns the doorbell that the event is to carry, if any, and never fails.
  report(event, details) {
    const common = {
      hook_event_name: event,
      session_id: this.conversation,
      cwd: this.host.cwd,
      inbox: this.host.canWake() ? this.#inbox : undefined,
      asking: this.asking,
    };
    const run = async () => {
      const output = await this.#runHook({ ...common, ...(await details) });
      if (output.systemMessage) this.host.show(output.systemMessage);
      return output.hookSpecificOutput?.additionalContext;
    };
    return (this.#reports = this.#reports.then(run).catch(() => {}));
  }

  async #runHook(input) {
    const options = { cwd: "/", env: { ...process.env, ...this.variables }, timeout: 5000 };
    const output = await new Promise((resolve) => {
      const { stdin } = execFile(relay.hook[0], relay.hook.slice(1), options, (_, stdout) => resolve(stdout));
      stdin.on("error", () => {}).end(JSON.stringify(input));
    });
    return JSON.parse(output || "{}");
  }

  // prompted reports what a person typed. It returns a doorbell to go with it, if any.
  prompted(prompt) {
    this.busy = true;
    return this.report("prompt", { prompt });
  }

  began() {
    if (this.busy) return;
    this.busy = true;
    this.report("busy");
  }

  ended(details) {
    if (!this.busy) return;
    this.busy = false;
    this.#held = this.asking = undefined;
    return this.report("idle", details);
  }

  // asks reports what the agent now waits for from its user, which may be nothing.
  asks(asking) {
    this.asking = asking;
    this.report(this.busy ? "busy" : "idle");
  }

  // toolEnded reports a call of a tool. It returns a doorbell to add to the result, if any.
  // A call is aside if its result does not go to the model in the agent's own turn.
  async toolEnded({ tool, args, content, failed, aside }) {
    const ours = tool.startsWith(this.host.prefix);
    const call = ours ? { tool_name: tool.slice(this.host.prefix.length), tool_input: args, tool_response: content, failed } : {};
    if (aside || !this.busy) {
      if (ours) await this.report("aside", call);
      return;
    }
    if (call.tool_name === relay.readTool) this.#held = undefined;
    const doorbell = (await this.report("tool", call)) ?? this.#held;
    this.#held = undefined;
    return doorbell;
  }
}
