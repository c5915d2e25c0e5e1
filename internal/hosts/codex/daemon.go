package codex

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/codex/appserver"
	"github.com/relay/relay/protocol"
)

const daemonSocket = "/app-server-control/app-server-control.sock"

// Inbox returns the daemon's socket for one of Codex's homes.
func Inbox(dir string) string {
	return filepath.Join(dir, daemonSocket)
}

// dial connects to the daemon, if that is who listens on the socket.
func dial(ctx context.Context, inbox string) (*appserver.Daemon, identity.Process, error) {
	conn, process, err := hosts.DialInbox(ctx, inbox)
	if err != nil {
		return nil, process, err
	}
	if !hosts.Runs(process, protocol.Codex, packageName) {
		_ = conn.Close()
		return nil, process, errors.New("the socket is not Codex's")
	}
	daemon, err := appserver.Greet(ctx, conn)
	if err != nil {
		_ = conn.Close()
	}
	return daemon, process, err
}

// follow reports the daemon's conversations. Codex runs no hook before its first
// prompt, so without this a fresh or resumed terminal would have no address.
func follow(ctx context.Context, dir string, listener hosts.ConversationListener) error {
	inbox := Inbox(dir)
	daemon, process, err := dial(ctx, inbox)
	if err != nil {
		return err
	}
	defer daemon.Close()
	return daemon.Follow(ctx, hosts.Target{Process: process, Inbox: inbox}, terminalsIn, listener)
}

// terminalsIn returns the processes that work in a folder and show the daemon's threads. Only Linux lists them.
func terminalsIn(dir string) (found []identity.Process) {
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
		if !running || len(args) == 0 || !hosts.HasName(args[0], string(protocol.Codex)) {
			continue
		}
		line := parseCommandLine(args[1:])
		piped, _ := hosts.Redirected(p, hosts.Stdout)
		if !piped && !oneShot(p, args[1:]) && line.Command != "app-server" && !line.Has("--no-daemon", "-c", "--config") {
			found = append(found, p)
		}
	}
	return found
}

func sendDoorbell(ctx context.Context, conn net.Conn, agent hosts.Target, doorbell string) error {
	daemon, err := appserver.Greet(ctx, conn)
	if err != nil {
		return err
	}
	return daemon.StartTurn(ctx, agent.Conversation, "doorbell", doorbell)
}

func openDelivery(ctx context.Context, conn net.Conn, agent hosts.Target) (hosts.Deliver, error) {
	daemon, err := appserver.Greet(ctx, conn)
	if err != nil {
		return nil, err
	}
	return daemon.OpenDelivery(ctx, agent.Conversation)
}

// endTurn interrupts a turn, which would run on in the daemon after its terminal has closed.
func endTurn(ctx context.Context, conn net.Conn, agent hosts.Target) error {
	daemon, err := appserver.Greet(ctx, conn)
	if err != nil {
		return err
	}
	type turn struct {
		Thread string `json:"threadId"`
		ID     string `json:"turnId,omitzero"`
		Limit  int    `json:"limit,omitzero"`
	}
	latest, err := appserver.Call[struct {
		Turns []struct {
			ID     string `json:"id"`
			Status string `json:"status"`
		} `json:"data"`
	}](ctx, daemon, "thread/turns/list", turn{Thread: agent.Conversation, Limit: 1})
	if err == nil && len(latest.Turns) > 0 && latest.Turns[0].Status == "inProgress" {
		_, err = appserver.Call[struct{}](ctx, daemon, "turn/interrupt", turn{Thread: agent.Conversation, ID: latest.Turns[0].ID})
	}
	return err
}
