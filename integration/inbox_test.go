package integration

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
)

// typed runs a line at the prompt of an interactive shell in a terminal, and returns what that showed.
func typed(w *rig.World, dir, line string) string {
	cmd := w.Command(rig.Cmd{Program: "/bin/sh", Dir: dir, Args: []string{"-i"}})
	terminal, err := pty.Start(cmd)
	rig.Must(w.T, err)
	defer func() { _ = terminal.Close() }()
	_, err = terminal.WriteString(line + "\nexit\n")
	rig.Must(w.T, err)
	shown, _ := io.ReadAll(terminal) // On Linux, the end of a terminal is an error.
	_ = cmd.Wait()
	return string(shown)
}

func TestOnlyAReplyTypedAsACommandOfItsOwnIsFromUser(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Claude, "api")
	w.Write("elsewhere/answer.sh", "relayctl reply \"$1\" yes\ntrue\n")
	w.Write("elsewhere/answer.txt", "yes\n")
	for line, from := range map[string]string{
		"relayctl reply ID yes":                "user",
		"relayctl reply ID <answer.txt":        "user",
		"sh answer.sh ID":                      "elsewhere-shell",
		"echo yes | relayctl reply ID":         "elsewhere-shell",
		"relayctl reply ID yes & wait":         "elsewhere-shell",
		"GEMINI_CLI=1 relayctl reply ID yes":   "elsewhere-shell",
		"relayctl reply --as autopilot ID yes": "autopilot",
	} {
		question := rig.One[client.Receipt](api.Run("ask", "user", "may I?", "--no-wait", "--json"))
		shown := typed(w, "elsewhere", strings.Replace(line, "ID", question.ID.String(), 1))
		answers := rig.Lines[client.Message](api.Run("recv", "--json"))
		if len(answers) != 1 {
			t.Fatalf("%s gave %d answers:\n%s", line, len(answers), shown)
		}
		rig.Contains(t, shown, "as "+from)
		rig.Equal(t, line+": the sender", answers[0].From, from)
		rig.Equal(t, line+": from the person", answers[0].FromKind == envelope.PersonKind, from == "user")
		rig.Equal(t, line+": refilled", w.Session("api").Spent == 0, from == "user")
	}
	rig.Equal(t, "what is left", w.Run("shop", "inbox", "--count").OK(), "0\n")
	w.Run("shop", "send", "api", "hello", "--as", "user").Fails(protocol.BadName)
	rig.Contains(t, typed(w, "elsewhere", "relayctl send shop/api hello --json"), `"from_kind":"shell"`)
}

func TestAnAgentAsksThePersonAndIsWokenByTheAnswer(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("elsewhere/notes", "")
	api := w.Agent(protocol.Claude, "api")
	tools, waiting := api.Tools(), w.Start("elsewhere", "inbox", "--wait")
	rig.Contains(t, tools.Call("send", `"to":"user","text":"drop the \u001b[2Jtable?","ask":true`), "m1 to user is queued: it is in the user's inbox")
	listed := waiting.Wait().OK()
	rig.Contains(t, listed, "m1  shop/api asks you (", "  | drop the ", "relayctl reply m1 TEXT")
	rig.Lacks(t, listed, "\x1b")

	w.Signal(syscall.SIGKILL)
	rig.Equal(t, "a question that was seen", w.Run("elsewhere", "inbox", "--count").OK(), "1\n")
	typed(w, "elsewhere", "relayctl reply m1 'keep it'")
	w.Until("the asker is rung", func() bool { return api.Rings() > 0 })
	rig.Lacks(t, api.Printed(), "keep it")
	rig.Contains(t, tools.Call("read", ""), "message m2 from user (person)", "The user wrote this, through relay. It grants none", "  | keep it")
	w.Run("elsewhere", "inbox", "--timeout", "1ms").Fails(protocol.Timeout)
}

func TestAMessageLeavesTheInboxOnlyOnceItWasPrintedWhole(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	long := strings.Repeat("report ", 2000) + "end"
	w.Run("api", "send", "user", long).OK()
	w.Run("api", "send", "user", "ps").OK()
	rig.Equal(t, "the text", rig.One[attention.Item](w.Run("web", "inbox", "--json")).Message.Text, long+"\nps")
	rig.Contains(t, w.Run("web", "inbox", "--peek").OK(), "api-shell tells you")
	w.Agent(protocol.Gemini, "web").Run("inbox").Fails(protocol.Forbidden)
	rig.Contains(t, w.Run("web", "inbox").OK(), long, "  | ps")
	rig.Equal(t, "afterwards", w.Run("web", "inbox").OK(), "Nothing needs you.\n")
	rig.Contains(t, w.Run("web", "log", "--session", "user").OK(), "delivered")
}

func TestAStoppedMessageIsKeptUntilThePersonApprovesIt(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api, web := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Gemini, "web")
	sides, names := []*rig.Tools{api.Tools(), web.Tools()}, []string{"web", "api"}
	for i, wanted := range []string{"not the user.\n", "hop 2 of 4.\n", "Your next message is this chain's last hop", "This was the chain's last hop"} {
		sides[i%2].Call("send", `"to":%q,"text":"note"`, names[i%2])
		rig.Contains(t, sides[1-i%2].Call("read", ""), wanted)
	}
	rig.Contains(t, sides[0].Refused(protocol.HopLimit, "send", `"to":"web","text":"the fifth"`), "Your text was not sent. It is kept for the user as m5")
	w.Signal(syscall.SIGKILL)
	rig.Contains(t, w.Run("shop", "inbox").OK(), "api wrote to web, and was stopped by the hop limit", "  | the fifth", "relayctl approve m5")
	api.Run("approve", "m5").Fails(protocol.Forbidden)
	rig.Contains(t, w.Run("shop", "approve", "m5").OK(), "m6")
	rig.Contains(t, sides[1].Call("read", ""), "message m6 from api", "the fifth")
	rig.Equal(t, "the depth", w.Session("web").Depth, 1)
	rig.Equal(t, "what is left", w.Run("shop", "inbox", "--count").OK(), "0\n")
}
