package integration

import (
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestARunIsOneShotByWhatItsHostDoes(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows another process's streams")
	}
	for _, c := range []struct {
		command string
		env     []string
		oneShot bool
	}{
		{"claude", []string{rig.Piped}, true},
		{"claude -p --input-format stream-json", []string{rig.Piped}, false},
		{"claude -- -p", nil, false},
		{"codex review", nil, true},
		{"codex -- exec", nil, false},
		{"codex app-server", []string{rig.Piped}, false},
		{"gemini", []string{rig.Piped}, true},
		{"gemini", []string{"CI=true"}, true},
		{"gemini --acp", []string{rig.Piped}, false},
	} {
		t.Run(c.command, func(t *testing.T) {
			w, args := rig.New(t), strings.Fields(c.command)
			tools := w.HostWith(protocol.Host(args[0]), "api", c.env, args[1:]...).Tools()
			tools.Call("sessions", "")
			rig.Equal(t, "it is one-shot", w.Session("api").OneShot, c.oneShot)
			w.Run("shop", "join").OK()
			receipt := tools.Call("send", `"to":"shop-shell","text":"which port?","ask":true`)
			rig.Equal(t, "a doorbell is promised", strings.Contains(receipt, "with a doorbell"), !c.oneShot && args[0] != "gemini")
		})
	}
}

func TestNoReceiptSaysThatAnEditorsCodexIsBeingWoken(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.HostWith(protocol.Codex, "web", []string{rig.Piped}, "app-server").Hook("SessionStart")
	rig.Equal(t, "the outlook", rig.One[protocol.Receipt](w.Run("shop", "send", "web", "hello", "--json")).Outlook, protocol.OutlookNextTurn)
}

func TestASubagentOfCodexReadsNoMailButTheAnswerToItsOwnQuestion(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Codex, "web")
	w.Run("api", "send", "web", "for the parent").OK()
	w.Run("shop", "join").OK()
	tools := a.Tools()
	tools.Meta = mcp.Meta{"sessionId": a.ID, "threadId": "child"}
	tools.Refused(protocol.Forbidden, "read", "")
	tools.Refused(protocol.Forbidden, "read", `"id":"m1"`)
	rig.Contains(t, a.Shell("", "env", "CODEX_THREAD_ID=child", "relayctl", "recv").Fails(protocol.Forbidden), "subagent")

	w.Launch(rig.Cmd{Dir: "shop", Args: []string{"recv", "--exec", "yes word | head -c 9000 | tr -d '\\n'; yes x | head -c 2000"}})
	rig.Contains(t, tools.Call("send", `"to":"shop-shell","text":"say much","ask":true,"wait_seconds":20`), `call relay_read with id "m3"`)
	rig.Contains(t, tools.Call("read", `"id":"m3","offset":9000`), "the end of m3")

	tools.Meta["threadId"] = a.ID
	rig.Contains(t, tools.Call("read", ""), "for the parent")
}

func TestClaudesHookMarksTheCallsOfASubagent(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "api")
	w.Run("shop", "send", "api", "for the parent").OK()
	const read, recv = `"tool_name":"mcp__relay__relay_read","tool_input":{}`, `"tool_name":"Bash","tool_input":{"command":"relayctl recv"}`
	rig.Equal(t, "the verdicts for the agent itself", a.Hook("PreToolUse", read)+a.Hook("PreToolUse", recv), "")
	rig.Contains(t, a.Hook("PreToolUse", read, `"agent_id":"a1"`), `"updatedInput":{"subagent":true}`)
	rig.Contains(t, a.Hook("PreToolUse", recv, `"agent_id":"a1"`), `"deny"`)
	tools := a.Tools()
	tools.Refused(protocol.Forbidden, "read", `"subagent":true`)
	rig.Contains(t, tools.Call("send", `"to":"shop-shell","text":"which port?","ask":true,"subagent":true`), "main agent, and not to you")
	rig.Contains(t, tools.Call("read", ""), "for the parent")
}

func TestMailWaitsWhileGeminiRunsASubagent(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Gemini, "api")
	tools := a.Tools()
	const delegation = `"tool_name":"invoke_agent"`
	a.Hook("BeforeTool", delegation)
	a.Hook("BeforeTool", delegation)
	w.Run("shop", "send", "api", "for the parent").OK()
	rig.Equal(t, "a doorbell while one still runs", a.Hook("AfterTool", `"tool_name":"glob"`)+a.Hook("AfterTool", delegation), "")
	tools.Refused(protocol.Forbidden, "read", `"id":"m1"`)
	a.Run("recv").Fails(protocol.Forbidden)
	rig.Contains(t, a.Hook("AfterTool", delegation), "[relay doorbell ")

	a.Hook("BeforeTool", delegation) // Its user interrupts this one.
	a.Prompt("never mind")
	rig.Contains(t, rig.One[client.Message](a.Run("recv", "--json")).Text, "for the parent")
}

func TestDoctorNoticesThatTheHooksForSubagentsAreMissing(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "install", "claude", "gemini").OK()
	for path, event := range map[string]string{"home/.claude/settings.json": "PreToolUse", "home/.gemini/settings.json": "BeforeTool"} {
		w.Write(path, strings.Replace(w.Read(path), event, "Other", 1))
		rig.Contains(t, w.Run("api", "doctor").Out, w.Path(path)+" is incomplete")
	}
	w.Run("api", "install", "claude", "gemini").OK()
	rig.Lacks(t, w.Run("api", "doctor").Out, "incomplete")
}
