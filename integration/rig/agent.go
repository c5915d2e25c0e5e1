package rig

import (
	"cmp"
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/relay/relay/internal/hosts/codex"
	"github.com/relay/relay/protocol"
)

// Agent is a conversation in a fake host: a process with the host's name, under
// which hooks, MCP servers and commands run. What it prints is its doorbells.
type Agent struct {
	*Process
	Host    protocol.Host
	Dir, ID string
	Inbox   string
	// Extra is added to the environment of its children.
	Extra   []string
	control string
}

// Host starts a fake host that has not run a hook yet. Codex's is its daemon.
func (w *World) Host(host protocol.Host, dir string, args ...string) *Agent {
	w.T.Helper()
	if host == protocol.Codex {
		args = append(args, "app-server", "--listen", "unix://")
	}
	return w.HostWith(host, dir, nil, args...)
}

// Piped is the variable that leaves a fake host without a terminal.
const Piped = "FAKE_PIPED=1"

// HostWith starts a fake host with more variables, and with exactly these arguments.
func (w *World) HostWith(host protocol.Host, dir string, env []string, args ...string) *Agent {
	w.T.Helper()
	a := &Agent{Host: host, Dir: dir, ID: rand.Text()[:8]}
	a.control, a.Inbox = w.Path(a.ID+".control"), w.Path(a.ID+".inbox")
	if slices.Contains(args, "--listen") {
		a.Inbox = codex.Inbox(w.Path("home/.codex"))
		Must(w.T, os.MkdirAll(filepath.Dir(a.Inbox), 0o700))
	}
	program := w.Path(string(host))
	if err := os.Symlink(filepath.Join(Bin, "fakehost"), program); !os.IsExist(err) {
		Must(w.T, err)
	}
	a.Process = w.Launch(Cmd{Program: program, Group: true, Dir: dir, Args: args, Env: append(env, "FAKE_CONTROL="+a.control, "FAKE_INBOX="+a.Inbox, "FAKE_THREAD="+a.ID)})
	a.UntilPrinted("ready")
	return a
}

// Agent starts a fake host, and has it report its start.
func (w *World) Agent(host protocol.Host, dir string, args ...string) *Agent {
	w.T.Helper()
	a := w.Host(host, dir, args...)
	a.Hook("SessionStart", `"source":"startup"`)
	return a
}

// Conversation returns another conversation in the same process.
func (a *Agent) Conversation(dir string) *Agent {
	other := *a
	other.Dir, other.ID = dir, rand.Text()[:8]
	return &other
}

func (a *Agent) order(stream bool, stdin string, env []string, args ...string) net.Conn {
	t := a.w.T
	t.Helper()
	if strings.HasPrefix(args[0], "relay") {
		args[0] = filepath.Join(Bin, args[0])
	}
	conn, err := net.Dial("unix", a.control)
	Must(t, err)
	line, err := json.Marshal(struct {
		Args, Env  []string
		Dir, Stdin string
		Stream     bool
	}{args, slices.Concat(a.w.Env, env, a.Extra), a.w.Path(a.Dir), stdin, stream})
	Must(t, err)
	_, err = conn.Write(append(line, '\n'))
	Must(t, err)
	return conn
}

// Shell runs a program as the agent's shell tool would.
func (a *Agent) Shell(stdin string, args ...string) Result {
	a.w.T.Helper()
	env := map[protocol.Host][]string{
		protocol.Claude: {fmt.Sprint("CLAUDE_PID=", a.Process.Process.Pid), "CLAUDE_CODE_SESSION_ID=" + a.ID, "CLAUDE_CODE_MESSAGING_SOCKET=" + a.Inbox},
		protocol.Codex:  {"CODEX_SESSION_ID=" + a.ID},
		protocol.Gemini: {"GEMINI_CLI=1"},
	}[a.Host]
	conn := a.order(false, stdin, env, args...)
	defer func() { _ = conn.Close() }()
	r := Result{T: a.w.T}
	Must(a.w.T, json.UnmarshalRead(conn, &r))
	return r
}

// Run runs relayctl under the agent.
func (a *Agent) Run(args ...string) Result {
	a.w.T.Helper()
	return a.Shell("", append([]string{"relayctl"}, args...)...)
}

// Event returns a hook's input. Each field is a member of a JSON object.
func (a *Agent) Event(event string, fields ...string) string {
	common := fmt.Sprintf(`"hook_event_name":%q,"session_id":%q,"cwd":%q`, event, a.ID, a.w.Path(a.Dir))
	return "{" + strings.Join(append(fields, common), ",") + "}"
}

// Hook runs the hook for an event, which must succeed in silence but for its output.
func (a *Agent) Hook(event string, fields ...string) string {
	a.w.T.Helper()
	a.w.Run(".", "queues") // A hook gives up sooner than a broker with the race detector starts.
	r := a.Shell(a.Event(event, fields...), "relayctl", "hook", string(a.Host))
	Equal(a.w.T, "the hook's standard error", r.Err, "")
	return r.OK()
}

// Prompt runs the hook for a prompt.
func (a *Agent) Prompt(text string) string {
	a.w.T.Helper()
	event := map[protocol.Host]string{protocol.Gemini: "BeforeAgent"}[a.Host]
	return a.Hook(cmp.Or(event, "UserPromptSubmit"), fmt.Sprintf(`"prompt":%q`, text))
}

// Rings counts the doorbells so far.
func (a *Agent) Rings() int { return strings.Count(a.Printed(), "[relay doorbell ") }

// Tools is a connection to an MCP server.
type Tools struct {
	*mcp.ClientSession
	w *World
	// Meta goes with each call.
	Meta mcp.Meta
}

// Tools starts the MCP server under the agent.
func (a *Agent) Tools() *Tools {
	a.w.T.Helper()
	return a.toolsOf("relay")
}

func (a *Agent) toolsOf(program string) *Tools {
	a.w.T.Helper()
	conn := a.order(true, "", nil, program, "mcp", "--host", string(a.Host))
	tools := a.w.Connect(conn, conn)
	if a.Host == protocol.Codex {
		tools.Meta = mcp.Meta{"sessionId": a.ID}
	}
	return tools
}

// Connect speaks MCP to a server's output and input.
func (w *World) Connect(from io.ReadCloser, to io.WriteCloser) *Tools {
	w.T.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(w.T.Context(), &mcp.IOTransport{Reader: from, Writer: to}, nil)
	Must(w.T, err)
	w.T.Cleanup(func() { _, _ = from.Close(), session.Close() })
	return &Tools{ClientSession: session, w: w}
}

// Params returns a call of a tool. Its arguments are members of a JSON object, as for Sprintf.
func (m *Tools) Params(tool, format string, args ...any) *mcp.CallToolParams {
	return &mcp.CallToolParams{Meta: m.Meta, Name: "relay_" + tool, Arguments: rawJSON("{" + fmt.Sprintf(format, args...) + "}")}
}

type rawJSON string

func (r rawJSON) MarshalJSON() ([]byte, error) { return []byte(r), nil }

// Try calls a tool, and returns its text and whether that is an error.
func (m *Tools) Try(tool, format string, args ...any) (text string, failed bool) {
	m.w.T.Helper()
	result, err := m.CallTool(m.w.T.Context(), m.Params(tool, format, args...))
	Must(m.w.T, err)
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

// Call calls a tool that must succeed.
func (m *Tools) Call(tool, format string, args ...any) string {
	m.w.T.Helper()
	text, failed := m.Try(tool, format, args...)
	if failed {
		m.w.T.Fatalf("relay_%s failed: %s", tool, text)
	}
	return text
}

// Refused calls a tool that must fail with the code.
func (m *Tools) Refused(code protocol.Code, tool, format string, args ...any) string {
	m.w.T.Helper()
	text, failed := m.Try(tool, format, args...)
	if !failed || !strings.Contains(text, "("+string(code)+")") {
		m.w.T.Fatalf("relay_%s gave %q, want the error %s", tool, text, code)
	}
	return text
}
