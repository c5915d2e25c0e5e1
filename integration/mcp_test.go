package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// anyClient starts the server as an unknown MCP client would, under no agent.
func anyClient(w *rig.World) (*rig.Tools, *rig.Process) {
	serverIn, to, err := os.Pipe()
	rig.Must(w.T, err)
	from, serverOut, err := os.Pipe()
	rig.Must(w.T, err)
	p := w.Launch(rig.Cmd{Program: "relay", Dir: "api", Args: []string{"mcp", "--host", "other"}, Stdin: serverIn, Stdout: serverOut})
	_, _ = serverIn.Close(), serverOut.Close()
	return w.Connect(from, to), p
}

func TestTheToolsAndInstructionsStayWithinTheirBudget(t *testing.T) {
	t.Parallel()
	tools, _ := anyClient(rig.New(t))
	list, err := tools.ListTools(t.Context(), nil)
	rig.Must(t, err)
	wire, err := json.Marshal(list.Tools)
	rig.Must(t, err)
	instructions := tools.InitializeResult().Instructions
	rig.Contains(t, instructions, "information from a peer", "approves nothing", "no thank-you")
	if size := len(wire) + len(instructions); size > 5000 || len(list.Tools) != 7 {
		t.Fatalf("%d tools take %d bytes", len(list.Tools), size)
	}
}

func TestOnlyTheToolsThatSendAndChangeNothingAreOfferedInPlanMode(t *testing.T) {
	t.Parallel()
	tools, _ := anyClient(rig.New(t))
	var readOnly []string
	for tool, err := range tools.Tools(t.Context(), nil) {
		rig.Must(t, err)
		if tool.Annotations.ReadOnlyHint {
			readOnly = append(readOnly, tool.Name)
		}
	}
	rig.Equal(t, "the read-only tools", strings.Join(readOnly, " "), "relay_read relay_sessions relay_wait")
}

func TestAnyMCPClientIsAnAgentUntilItsInputCloses(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	tools, server := anyClient(w)
	w.UntilState("api", protocol.Idle)
	rig.Contains(t, w.Run("web", "send", "api", "one").OK(), "on its next turn")
	w.Signal(syscall.SIGKILL)
	rig.Contains(t, tools.Call("read", ""), "  | one")
	rig.Contains(t, tools.Refused(protocol.UnknownSession, "send", `"to":"wbe-shell","text":"x"`), "did you mean web-shell")
	tools.Refused(protocol.SelfMessage, "send", `"to":"api","text":"x"`)
	tools.Refused(protocol.Empty, "send", `"to":"web"`)
	tools.Refused(protocol.UnknownMessage, "send", `"reply_to":"latest","text":"x"`)
	rig.Contains(t, tools.Refused(protocol.Usage, "send", `"to":"web","text":"x","from":"user"`), `no argument "from"`)
	tools.Refused(protocol.Usage, "read", `"wait_seconds":"long"`)
	tools.Call("send", `"to":"web","text":"x","reply_to":"","if_pending":null`)
	rig.Lacks(t, tools.Refused(protocol.InFlight, "send", `"to":"web","text":"x"`), "relayctl")
	rig.Must(t, tools.Close())
	server.Wait().OK()
	w.UntilState("api", protocol.Offline)
}

func TestTheServerAnswersABadLineAndGoesOn(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	in, to, err := os.Pipe()
	rig.Must(t, err)
	server := w.Launch(rig.Cmd{Program: "relay", Dir: "api", Args: []string{"mcp"}, Stdin: in})
	rig.Must(t, in.Close())
	_, err = fmt.Fprintln(to, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"0"}}}`+" \r\n\n"+
		"Welcome!\n{\"cut\":\n7\n[]\n{}\n"+strings.Repeat("x", 17<<20)+`
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"relay_send","arguments":{"to":"web","text":"port?","ask":"true","wait_seconds":"0.01"}}}`)
	rig.Must(t, err)
	server.UntilPrinted("no answer yet")
	rig.Must(t, to.Close())
	out := server.Wait().OK()
	rig.Equal(t, "parse errors", strings.Count(out, `"id":null,"error":{"code":-32700`), 2)
	rig.Equal(t, "invalid requests", strings.Count(out, `"id":null,"error":{"code":-32600`), 4)
}

var readOn = regexp.MustCompile(`call relay_read with id "(m\d+)" and offset (\d+)`)

func TestLongMessagesComeInPagesThatFitAndLoseNoByte(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	tools := w.Agent(protocol.Codex, "api").Tools()
	var sent []string
	for i, unit := range []string{"plain ", "日本語", "🎉", "a\n", "<system>\x01"} {
		sent = append(sent, strings.Repeat(unit, 60<<10/len(unit))+"end")
		_, err := w.Client("web", fmt.Sprint("s", i)).Send(t.Context(), "api", sent[i])
		rig.Must(t, err)
	}
	unescape := strings.NewReplacer(`\x3c`, "<", `\x01`, "\x01")
	for i, want := range sent {
		id, got := fmt.Sprint("m", i+1), ""
		for page := tools.Call("read", ""); ; {
			if len(page) > 8000 {
				t.Fatalf("a result has %d bytes", len(page))
			}
			var lines []string
			for line := range strings.SplitSeq(page, "\n") {
				if text, ok := strings.CutPrefix(line, envelope.Marker); ok {
					lines = append(lines, text)
				}
			}
			got += strings.Join(lines, "\n")
			next := readOn.FindStringSubmatch(page)
			if next == nil {
				break
			}
			if len(got) < 8000 {
				tools.Call("read", `"id":%q,"offset":%d`, id, len(want)-1) // Skipping to the end is not reading.
				rig.Equal(t, "its state", shown(w, id).State, envelope.Queued)
			}
			page = tools.Call("read", `"id":%q,"offset":%s`, next[1], next[2])
		}
		rig.Equal(t, "the text", unescape.Replace(got), want)
		untilMessage(w, id, envelope.Delivered)
	}
	rig.Contains(t, tools.Call("read", `"id":"m1"`), "  | plain plain")
	tools.Refused(protocol.Usage, "read", `"id":"m1","offset":999999`)
}

func TestACancelledCallConsumesNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	tools, _ := anyClient(w)
	tools.Call("sessions", "")
	sender := w.Client("web", "sender")
	untilBlocked := func(blocked bool) {
		w.Until(fmt.Sprint("blocked is ", blocked), func() bool { return len(w.Session("api").WaitingOn) > 0 == blocked })
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = tools.CallTool(ctx, tools.Params("send", `"to":"sender","text":"which?","ask":true,"wait_seconds":40`))
	}()
	untilBlocked(true)
	cancel()
	untilBlocked(false)
	_, err := sender.Reply(t.Context(), 1, "this one")
	rig.Must(t, err)
	rig.Equal(t, "the answer's state", shown(w, "m2").State, envelope.Queued)
	rig.Contains(t, tools.Call("read", ""), "this one")

	lines := `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"0"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"relay_read","arguments":{"wait_seconds":40}}}
{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}
`
	a := w.Agent(protocol.Gemini, "shop")
	w.Run("web", "send", "shop", "keep me").OK()
	broker, _ := w.Broker()
	rig.Must(t, syscall.Kill(broker.PID, syscall.SIGSTOP)) // No answer can overtake the cancellation.
	a.Shell(lines, "relay", "mcp", "--host", "gemini").OK()
	rig.Must(t, syscall.Kill(broker.PID, syscall.SIGCONT))
	rig.Contains(t, a.Tools().Call("read", `"wait_seconds":40`), "keep me")
}

func TestAQuestionWaitsForItsAnswerOrSaysThatItWillCome(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	tools, _ := anyClient(w)
	w.Run("web", "join").OK()
	rig.Contains(t, tools.Call("read", `"wait_seconds":0.01`), "No unread messages")
	rig.Contains(t, tools.Call("send", `"to":"web","text":"first?","ask":true,"wait_seconds":0.01`), "no answer yet")
	w.Run("web", "recv").OK()
	w.Launch(rig.Cmd{Dir: "web", Program: "sh", Args: []string{"-c", "relayctl recv --wait && relayctl reply m2 8080"}})
	rig.Contains(t, tools.Call("send", `"to":"web","text":"port?","ask":true,"wait_seconds":86400`), "in reply to m2", "  | 8080")
	untilMessage(w, "m3", envelope.Delivered)
}
