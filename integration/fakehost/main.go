// Command fakehost stands in for an agent's process in tests. It is started
// under a host's name, runs hooks, MCP servers and commands as its children
// when a test says so, and prints each doorbell that it gets.
//
//	FAKE_CONTROL  the socket on which tests give orders
//	FAKE_INBOX    the doorbell's socket: Codex's kind if an argument is "app-server"
//	FAKE_PIPED    if set, it has no terminal, like a host that a script or an editor starts
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// order is the first line on a control connection.
type order struct {
	Args, Env  []string
	Dir, Stdin string
	// Stream makes the connection the child's input and output.
	Stream bool
}

// out is where its output went when it started.
var out io.Writer = os.Stdout

// takeTerminal makes its standard input and output a new terminal, as they are in a host that a person uses.
func takeTerminal() error {
	// The other end stays open for good, which keeps the terminal.
	master, terminal, err := pty.Open()
	if err != nil {
		return err
	}
	_, keepErr := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	first, err := unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	out = os.NewFile(uintptr(first), "output")
	return errors.Join(err, keepErr, unix.Dup2(int(terminal.Fd()), 0), unix.Dup2(int(terminal.Fd()), 1))
}

func main() {
	if os.Getenv("FAKE_PIPED") == "" {
		if err := takeTerminal(); err != nil {
			log.Fatal(err)
		}
	}
	inbox := listen(os.Getenv("FAKE_INBOX"))
	if slices.Contains(os.Args, "app-server") {
		go func() { log.Fatal(http.Serve(inbox, http.HandlerFunc(daemon))) }()
	} else {
		go serve(inbox, func(conn net.Conn) { _, _ = io.Copy(out, conn) })
	}
	control := listen(os.Getenv("FAKE_CONTROL"))
	_, _ = fmt.Fprintln(out, "ready")
	serve(control, obey)
}

func listen(path string) net.Listener {
	_ = os.Remove(path)
	l, err := net.Listen("unix", path)
	if err != nil {
		log.Fatal(err)
	}
	return l
}

func serve(l net.Listener, handle func(net.Conn)) {
	for {
		conn, err := l.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			handle(conn)
			_ = conn.Close()
		}()
	}
}

func obey(conn net.Conn) {
	var o order
	in := bufio.NewReader(conn)
	if line, err := in.ReadBytes('\n'); err != nil || json.Unmarshal(line, &o) != nil {
		return
	}
	cmd := exec.Command(o.Args[0], o.Args[1:]...)
	cmd.Dir, cmd.Env = o.Dir, o.Env
	if o.Stream {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = in, conn, os.Stderr
		_ = cmd.Run()
		return
	}
	var printed, errs bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(o.Stdin), &printed, &errs
	_ = cmd.Run()
	_ = json.NewEncoder(conn).Encode(struct {
		Out, Err string
		Status   int
	}{printed.String(), errs.String(), cmd.ProcessState.ExitCode()})
}

// daemon answers as Codex's does. FAKE_THREAD is a conversation open in the working folder.
func daemon(w http.ResponseWriter, r *http.Request) {
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	dir, _ := os.Getwd()
	thread := os.Getenv("FAKE_THREAD")
	for ctx := context.Background(); ; {
		var call struct {
			ID, Params json.RawMessage
			Method     string
		}
		if wsjson.Read(ctx, ws, &call) != nil {
			return
		}
		result := "{}"
		switch {
		case call.Method == "turn/start":
			_, _ = fmt.Fprintf(out, "%s\n", call.Params)
		case call.Method == "thread/loaded/list" && thread != "":
			result = fmt.Sprintf(`{"data":[%q]}`, thread)
		case call.Method == "thread/read":
			result = fmt.Sprintf(`{"thread":{"id":%q,"cwd":%q,"status":{"type":"idle"}}}`, thread, dir)
		}
		if call.ID != nil {
			_ = ws.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"id":%s,"result":%s}`, call.ID, result))
		}
	}
}
