package hosts

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts/codexd"
	"github.com/relay/relay/protocol"
)

// dialCodex connects to the daemon, if that is who listens on the socket.
func dialCodex(ctx context.Context, inbox string) (d *codexd.Daemon, process identity.Process, err error) {
	conn, process, err := dialInbox(ctx, inbox)
	if err != nil {
		return nil, process, err
	}
	if err = errors.New("the socket is not Codex's"); runs(protocol.Codex, "@openai/codex", process.Args()) {
		d, err = codexd.Greet(ctx, conn)
	}
	if err != nil {
		_ = conn.Close()
	}
	return d, process, err
}

// followCodex follows the conversations of the daemon on a socket, as [codexd.Daemon.Follow] does. Codex
// runs no hook before its first prompt, so without this a fresh or resumed terminal would have no address.
func followCodex(ctx context.Context, dir string, listener ConversationListener) error {
	inbox := CodexInbox(dir)
	d, process, err := dialCodex(ctx, inbox)
	if err != nil {
		return err
	}
	defer d.Close()
	conversation := func(t codexd.Thread) Conversation {
		return Conversation{Process: t.Daemon, Inbox: inbox, ID: t.ID, Dir: t.Dir, State: t.State, Abandoned: t.Abandoned}
	}
	return d.Follow(ctx, process, codexTerminalsIn, func(daemon identity.Process, loaded []codexd.Thread) {
		var all []Conversation
		for _, t := range loaded {
			all = append(all, conversation(t))
		}
		listener.Listed(daemon, all)
	}, func(t codexd.Thread) { listener.Changed(conversation(t)) })
}

// codexTerminalsIn returns the processes that work in a folder and show the daemon's threads. Only Linux lists them.
func codexTerminalsIn(dir string) (found []identity.Process) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if cwd, _ := os.Readlink("/proc/" + entry.Name() + "/cwd"); cwd != dir {
			continue
		}
		pid, _ := strconv.Atoi(entry.Name())
		p, running := identity.Running(pid)
		args := p.Args()
		if !running || len(args) == 0 || filepath.Base(args[0]) != "codex" {
			continue
		}
		line := codexCommandLine(args[1:])
		if piped, _ := redirected(p, stdout); !piped && !codexOneShot(p, args[1:]) && line.command != "app-server" && !line.has("--no-daemon", "-c", "--config") {
			found = append(found, p)
		}
	}
	return found
}
