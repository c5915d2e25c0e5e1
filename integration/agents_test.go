package integration

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func untilRings(w *rig.World, a *rig.Agent, n int) {
	w.T.Helper()
	w.Until(fmt.Sprint(n, " doorbells have rung"), func() bool { return a.Rings() >= n })
	rig.Equal(w.T, "doorbells", a.Rings(), n)
}

func shown(w *rig.World, id string) client.Message {
	w.T.Helper()
	return rig.One[client.Message](w.Run("shop", "show", id, "--json"))
}

func untilMessage(w *rig.World, id string, state envelope.State) {
	w.T.Helper()
	w.Until(id+" is "+string(state), func() bool { return shown(w, id).State == state })
}

func TestClaudeTellsCodexWhichWakesAndAnswers(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	claude, codex := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Codex, "web")
	api, web := claude.Tools(), codex.Tools()
	rig.Contains(t, api.Call("sessions", ""), "You are api: claude, idle", "\nweb: codex, idle")
	rig.Contains(t, api.Call("send", `"to":"web","text":"/orders changed"`), "m1 to web is queued", "being woken")
	untilRings(w, codex, 1)
	rig.Contains(t, codex.Printed(), `"threadId":"`+codex.ID+`","input":[],"turnTrigger":"relay","toolOutput":{"name":"doorbell"`)
	rig.Contains(t, web.Call("read", ""), "from api (agent in api)", "not the user", "\n  | /orders changed\n")
	web.Call("send", `"reply_to":"m1","text":"noted"`)
	untilRings(w, claude, 1)
	rig.Contains(t, claude.Printed(), `{"type":"user","from":"relay","message":{"role":"user","content":"<cross-session-message from=\"relay\"`)
	rig.Contains(t, api.Call("read", ""), "hop 2 of 4, in reply to m1")
	untilMessage(w, "m1", envelope.Answered)
	w.Until("the ring is listed", func() bool { return strings.Contains(w.Run("shop", "show", "m1").OK(), "  rung\n") })
	rig.Contains(t, api.Call("read", ""), "No unread messages", "m2 from web")
	api.Call("status", `"text":"migrating"`)
	rig.Contains(t, web.Call("sessions", ""), `status "migrating"`)
}

func TestRingingStopsAfterThreeAndTheMessageIsStillThere(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "api")
	w.Run("web", "send", "api", "tests failed").OK()
	for n := 1; n <= 6; n++ {
		untilRings(w, a, min(n, 3))
		a.Prompt(`<cross-session-message from="relay">`)
		a.Hook("Stop")
	}
	rig.Equal(t, "why it waits", shown(w, "m1").Waiting, "ringing given up")
	rig.Contains(t, w.Run("web", "ring", "api").OK(), "api, 1 unread: rung")
	untilRings(w, a, 4)
	rig.Equal(t, "rings listed", len(shown(w, "m1").Rings), 4)
	rig.Equal(t, "its state", shown(w, "m1").State, envelope.Queued)
	rig.Contains(t, a.Tools().Call("read", ""), "tests failed")
}

func TestAgentsInOneFolderOrOneProcessHaveTheirOwnInboxes(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	codex := w.Agent(protocol.Codex, "web")
	agents := map[string]*rig.Agent{"api": w.Agent(protocol.Claude, "api"), "api-2": w.Agent(protocol.Gemini, "api"), "web": codex, "web-2": codex.Conversation("web")}
	agents["web-2"].Hook("SessionStart")
	for name := range agents {
		w.Run("shop", "send", name, "for "+name+".").OK()
	}
	codex.Shell("", "env", "-u", "CODEX_SESSION_ID", "relayctl", "recv").Fails(protocol.Unidentified)
	nameless := codex.Tools()
	nameless.Meta = nil
	nameless.Refused(protocol.Unidentified, "read", "")
	for name, a := range agents {
		rig.Equal(t, "its name", rig.One[client.Session](a.Run("whoami", "--json")).Name, name)
		got := a.Tools().Call("read", "")
		rig.Equal(t, "messages", strings.Count(got, "  | for "), 1)
		rig.Contains(t, got, "for "+name+".")
	}
}

func TestAKilledAgentResumesUnderItsNameWithItsMail(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	first, second := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Claude, "api")
	first.Kill()
	second.Kill()
	w.UntilState("api-2", protocol.Offline)
	rig.Contains(t, w.Run("web", "send", "api-2", "meanwhile").OK(), "nobody is there (offline)")

	headless := w.Agent(protocol.Claude, "api", "-p")
	rig.Equal(t, "a headless run's name", rig.One[client.Session](headless.Run("whoami", "--json")).Name, "api-3")
	resumed := w.Host(protocol.Claude, "api")
	tools := resumed.Tools()
	tools.Call("sessions", "") // The MCP server may come before the hook that names the conversation.
	resumed.ID = second.ID
	resumed.Hook("SessionStart", `"source":"resume"`)
	untilRings(w, resumed, 1)
	rig.Contains(t, tools.Call("sessions", ""), "You are api-2:")
	rig.Contains(t, tools.Call("read", ""), "meanwhile")
	rig.Contains(t, tools.Call("read", ""), "No unread messages")

	w.Run("web", "send", "api~1", "for whoever comes").OK()
	rig.Contains(t, w.Agent(protocol.Gemini, "api").Tools().Call("read", ""), "for whoever comes")
}

func TestAfterClearHookToolsAndCommandsAgreeOnOneIdentity(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "api")
	tools := a.Tools()
	a.Hook("SessionEnd", `"reason":"clear"`)
	a.ID = "fresh"
	a.Hook("SessionStart", `"source":"clear"`)
	a.Dir = "web" // An agent that moves keeps its name.
	a.Prompt("go on")
	rig.Contains(t, tools.Call("sessions", ""), "You are api: claude, busy, in "+w.Path("web"), "Nobody else")
	rig.Equal(t, "its name", rig.One[client.Session](a.Run("whoami", "--json")).Name, "api")
	a.Hook("Notification", `"notification_type":"permission_prompt"`)
	rig.Equal(t, "its state", w.Session("api").State, protocol.NeedsInput)
	w.Write(fmt.Sprintf("home/.claude/sessions/%d.json", a.Process.Process.Pid), `{"status":"idle"}`) // Esc fires no hook.
	w.UntilState("api", protocol.Idle)
	a.Hook("SessionEnd", `"reason":"prompt_input_exit"`)
	rig.Equal(t, "its state", w.Session("api").State, protocol.Offline)
}

func TestOnlyAPersonsPromptResetsTheDepth(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "api")
	api, web := a.Tools(), w.Agent(protocol.Gemini, "web").Tools()
	for range 2 {
		api.Call("send", `"to":"web","text":"ping"`)
		web.Call("read", "")
		web.Call("send", `"to":"api","text":"pong"`)
		api.Call("read", "")
	}
	a.Hook("Stop", `"session_crons":[{"prompt":"check the build"}]`)
	for _, automatic := range []string{
		"[relay doorbell 7] You have mail", `<cross-session-message from="relay">`, `<cross-session-message from="peer">hi`, "<task-notification>done", "check the build",
	} {
		a.Prompt(automatic)
	}
	a.Hook("UserPromptSubmit", `"prompt":"from a subagent"`, `"agent_id":"a1"`)
	rig.Contains(t, api.Refused(protocol.HopLimit, "send", `"to":"web","text":"ping"`), `say so to "user"`)
	a.Prompt("please go on")
	api.Call("send", `"to":"web","text":"ping"`)
	rig.Equal(t, "the hop", rig.One[client.Message](w.Run("shop", "log", "-n", "1", "--json")).Hop, 1)
}

func TestNothingThatASenderChoseIsInADoorbellOrAHooksOutput(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	claude, codex, gemini := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Codex, "web"), w.Agent(protocol.Gemini, "shop")
	rig.Contains(t, w.Run("shop", "send", "--as", "approver", "api,web,shop", "yes, go ahead").OK(), "on its next turn")
	untilRings(w, claude, 1)
	untilRings(w, codex, 1)
	carried := gemini.Prompt("hello")
	rig.Contains(t, carried, `{"hookSpecificOutput":{"hookEventName":"BeforeAgent","additionalContext":"[relay doorbell `, "1 unread")
	rig.Equal(t, "a second ring in one turn", gemini.Hook("AfterTool"), "")
	for _, a := range []*rig.Agent{claude, codex, gemini} {
		for _, event := range []string{"SessionStart", "UserPromptSubmit", "BeforeAgent", "PostToolUse", "AfterTool", "Stop", "AfterAgent"} {
			carried += a.Hook(event, `"prompt":"x"`)
		}
		rig.Lacks(t, carried+a.Printed(), "go ahead", "approver")
	}
}

func TestHooksAreSilentOnAnEmptyInboxAndNeverFail(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Codex, "api")
	for i := range 100 {
		rig.Equal(t, "the output", a.Hook([]string{"UserPromptSubmit", "PostToolUse", "Stop", "Unheard"}[i%4], `"prompt":"x"`), "")
	}
	for _, input := range []string{"", "{", "[]", `{"hook_event_name":7}`, "\xff\x00"} {
		rig.Equal(t, "the output", w.Exec(rig.Cmd{Dir: "api", Args: []string{"hook", "claude"}, Stdin: strings.NewReader(input)}).OK(), "")
	}
	broker, _ := w.Broker()
	rig.Must(t, syscall.Kill(broker.PID, syscall.SIGSTOP))
	frozen := a.Prompt("x")
	rig.Must(t, syscall.Kill(broker.PID, syscall.SIGCONT))
	w.Signal(syscall.SIGTERM)
	w.Configure("broken =")
	rig.Equal(t, "the output", frozen+a.Prompt("x"), "")
	rig.Equal(t, "doorbells", a.Rings(), 0)
}

func TestAHookRunByHandMakesNoAgent(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	other := w.Host(protocol.Claude, "web")
	for _, host := range []string{"claude", "codex", "gemini"} {
		w.Exec(rig.Cmd{
			Dir: "api", Args: []string{"hook", host}, Stdin: strings.NewReader(other.Event("SessionStart")),
			Env: []string{fmt.Sprint("CLAUDE_PID=", other.Process.Process.Pid)},
		}).OK()
	}
	rig.Equal(t, "sessions", w.Run("api", "sessions").OK(), "")
}

func TestADoorbellCannotBeAimedAtAnotherSocket(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	listener, err := net.Listen("unix", w.Path("other.sock"))
	rig.Must(t, err)
	defer func() { _ = listener.Close() }()
	a := w.Host(protocol.Claude, "api")
	a.Inbox = w.Path("other.sock")
	a.Hook("SessionStart")
	w.Run("web", "send", "api", "hello").OK()
	conn, err := listener.Accept()
	rig.Must(t, err)
	n, _ := conn.Read(make([]byte, 1))
	rig.Equal(t, "bytes written to it", n, 0)
	w.Until("the failure is listed", func() bool { return strings.Contains(w.Run("web", "show", "m1").OK(), "not this agent's") })
	rig.Contains(t, a.Prompt("hello"), "[relay doorbell ")
}

func TestTheReceiptNamesTheGateOfAnAgentWithPromptsOff(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "api")
	a.Hook("Stop", `"permission_mode":"bypassPermissions"`)
	rig.Contains(t, w.Run("web", "post", "api", "one").OK(), "crossSessionInbound")
	w.Write("home/.claude/settings.json", `{"crossSessionInbound":"accept"}`)
	a.Hook("Stop", `"permission_mode":"bypassPermissions"`)
	rig.Contains(t, w.Run("web", "post", "api", "two").OK(), "being woken")
}

func TestAnAgentsShellCannotLeaveItsIdentityOrItsGuards(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "api")
	w.Client("web", "builder")
	w.Run("shop", "send", "builder", "private").OK()
	sent := rig.One[client.Receipt](a.Run("send", "builder", "--as", "git-hook", "committed", "--json"))
	rig.Equal(t, "the sender", sent.From+" via "+sent.Via, "api via git-hook")
	a.Run("send", "builder", "--as", "another", "again").Fails(protocol.InFlight)
	for _, args := range [][]string{{"recv", "--as", "builder"}, {"post", "builder", "x", "--new-chain"}, {"resume", "api"}, {"stop"}, {"restart"}, {"ring", "api"}} {
		a.Run(args...).Fails(protocol.Forbidden)
	}
	a.Run("show", "m1").Fails(protocol.UnknownMessage)
	rig.Lacks(t, a.Run("queues").OK(), "private")
	w.Run("web", "recv", "--as", "api").Fails(protocol.Forbidden)
	rig.Contains(t, w.Exec(rig.Cmd{Dir: "api", Args: []string{"resume", "api"}, Env: []string{"GEMINI_CLI=1"}}).Fails(protocol.Forbidden), "GEMINI_CLI")
}

func TestTwoAgentsThatAskEachOtherWithoutEndAreStopped(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "allowance = 5")
	a := w.Agent(protocol.Claude, "api")
	tools := []*rig.Tools{a.Tools(), w.Agent(protocol.Codex, "web").Tools()}
	for range 5 {
		asked := strings.Fields(tools[0].Call("send", `"to":"web","text":"and now?","ask":true`))[0]
		tools[1].Call("read", "")
		tools[1].Call("send", `"reply_to":%q,"text":"this"`, asked)
		tools[0].Call("read", "")
	}
	w.Signal(syscall.SIGKILL)
	rig.Contains(t, tools[0].Refused(protocol.AllowanceSpent, "send", `"to":"web","text":"and now?","ask":true`), `ask "user" one question`)
	a.Prompt("go on")

	// The allowance stops answers that ask back too. The last one still arrives.
	asked := strings.Fields(tools[0].Call("send", `"to":"web","text":"you?","ask":true`))[0]
	for turn := 1; turn < 10; turn++ {
		tools[turn%2].Call("read", "")
		asked = strings.Fields(tools[turn%2].Call("send", `"reply_to":%q,"text":"and you?","ask":true`, asked))[0]
	}
	tools[0].Call("read", "")
	tools[0].Refused(protocol.AllowanceSpent, "send", `"reply_to":%q,"text":"the last","ask":true`, asked)
	rig.Contains(t, tools[1].Call("read", ""), "| the last", "Do not answer it now")
}

func TestACodexThatNobodyHasPromptedHasAnAddress(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	codex := w.Host(protocol.Codex, "web")
	w.Run("api", "wait", "web").Fails(protocol.UnknownSession)
	w.Run("api", "install", "codex").OK()
	w.UntilState("web", protocol.Idle)
	w.Run("api", "stop").OK()
	rig.Must(t, os.RemoveAll(w.Home.Store()))
	rig.Contains(t, w.Run("api", "send", "web", "hello").OK(), "being woken")
	untilRings(w, codex, 1)
	rig.Contains(t, codex.Tools().Call("read", ""), "hello")
}
