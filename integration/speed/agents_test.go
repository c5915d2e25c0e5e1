package speed

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// BenchmarkHooks makes the benchmark's own process the agent, so that no fake host is timed.
func BenchmarkHooks(b *testing.B) {
	w := world(b)
	writeToTerminal(b)
	inbox, err := net.Listen("unix", w.Path("inbox"))
	rig.Must(b, err)
	defer func() { _ = inbox.Close() }()
	hook := func(event string, members ...string) func() time.Duration {
		w.Write(event, fmt.Sprintf(`{%s"hook_event_name":%q,"session_id":"s","cwd":%q}`, strings.Join(append(members, ""), ","), event, w.Path("web")))
		return func() time.Duration {
			input, err := os.Open(w.Path(event))
			rig.Must(b, err)
			defer func() { _ = input.Close() }()
			env := []string{fmt.Sprint("CLAUDE_PID=", os.Getpid()), "CLAUDE_CODE_MESSAGING_SOCKET=" + w.Path("inbox")}
			return process(w, rig.Cmd{Dir: "web", Args: []string{"hook", "claude"}, Env: env, Stdin: input})
		}
	}
	sender := w.Agent(protocol.Gemini, "api")
	e, prompt, stop := emptyProgram(w), hook("UserPromptSubmit"), hook("Stop")
	e.measure("a hook that changes nothing", "2.9 E", 500, stop)
	e.measure("a hook that stores a new state", "", 500, func() time.Duration { defer stop(); return prompt() })
	e.measure("a hook that shows a message", "", 500, hook("PostToolUse", `"tool_name":"mcp__relay__relay_send"`, `"tool_input":{"to":"api","text":"done"}`))

	self := w.Client("web", "")
	var delays samples
	for range 200 {
		rung := make(chan time.Time)
		go func() {
			conn, _ := inbox.Accept()
			_, _ = io.ReadAll(conn)
			rung <- time.Now()
			_ = conn.Close()
		}()
		receipt := rig.One[client.Receipt](sender.Run("send", "web", small, "--json"))
		delays = append(delays, (<-rung).Sub(receipt.SentAt))
		drain(w, self)
	}
	row("from accepting a message, before its sync, until the doorbell has arrived", ms(delays.median()), "99th percentile "+ms(delays.at(0.99)), "2 ms")
}

// writeToTerminal makes the process's output a terminal, without which it is a one-shot run and is never rung. Rows are printed as before.
func writeToTerminal(b *testing.B) {
	master, terminal, err := pty.Open()
	rig.Must(b, err)
	saved, err := unix.Dup(1)
	rig.Must(b, err)
	stdout := os.Stdout
	os.Stdout = os.NewFile(uintptr(saved), "stdout")
	rig.Must(b, unix.Dup2(int(terminal.Fd()), 1))
	b.Cleanup(func() {
		rig.Must(b, errors.Join(unix.Dup2(saved, 1), os.Stdout.Close(), terminal.Close(), master.Close()))
		os.Stdout = stdout
	})
}

// mcpServer returns a function that times one call of a tool, on bare pipes, and the server's pid.
func mcpServer(w *rig.World, dir string) (call func(tool, args string) time.Duration, pid int) {
	requests, toServer, err := os.Pipe()
	rig.Must(w.T, err)
	fromServer, results, err := os.Pipe()
	rig.Must(w.T, err)
	server := w.Launch(rig.Cmd{Program: "relay", Dir: dir, Args: []string{"mcp"}, Stdin: requests, Stdout: results})
	lines := bufio.NewReader(fromServer)
	exchange := func(method, params string) time.Duration {
		request := `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + "}\n"
		var result string
		spent := timed(func() {
			_, _ = toServer.WriteString(request)
			result, err = lines.ReadString('\n')
		})
		rig.Must(w.T, err)
		rig.Lacks(w.T, result, `"isError":true`, `"error":`)
		return spent
	}
	exchange("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"speed","version":"0"}}`)
	_, _ = toServer.WriteString(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n")
	return func(tool, args string) time.Duration {
		return exchange("tools/call", `{"name":"relay_`+tool+`","arguments":{`+args+`}}`)
	}, server.Process.Pid
}

func BenchmarkMCP(b *testing.B) {
	w := world(b)
	j, peer := jetStream(w), w.Client("web", "peer")
	call, pid := mcpServer(w, "api")
	call("sessions", "")
	row("idle `relay mcp`, private memory", fmt.Sprintf("%.1f MiB", privateMemory(w, pid)), "", "20 MiB")
	send := func(text string) func() time.Duration {
		args := `"to":"peer","text":"` + strings.NewReplacer(`"`, `\"`, "\n", `\n`).Replace(text) + `"`
		return func() time.Duration { defer drain(w, peer); return call("send", args) }
	}
	j.measure("`relay_send`, 100 B", "3 J", 2000, send(small))
	j.measure("`relay_send`, 64 KiB", "", 200, send(large))
	j.measure("`relay_read`, 100 B", "", 1000, func() time.Duration {
		_, err := peer.Send(b.Context(), "api", small, client.NewChain())
		rig.Must(b, err)
		return call("read", "")
	})
	j.measure("`relay_sessions`", "", 1000, func() time.Duration { return call("sessions", "") })
	j.measure("`relay_wait` on a session that is at rest", "", 1000, func() time.Duration { return call("wait", `"session":"peer"`) })
	n := 0
	j.measure("`relay_status`", "", 1000, func() time.Duration { n++; return call("status", fmt.Sprintf(`"text":"step %d"`, n)) })
}
