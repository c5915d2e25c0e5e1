package hosts

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"
)

// codexTerminal is a Codex that a person sits at. No field says whether a thread
// has one. But each terminal serves tools to its threads on a loopback port, and
// the daemon tells which: that port names the terminal, and closes when it ends.
type codexTerminal struct{ ended bool }

// terminalOf returns the terminal that opened a thread, or nil if the daemon names none.
func (f *codexFollower) terminalOf(ctx context.Context, thread string) (*codexTerminal, error) {
	type query struct {
		Thread string `json:"threadId"`
		Server string `json:"serverName"`
		Detail string `json:"detail"`
	}
	const server = "codex_tui"
	list, err := callCodex[struct {
		Servers []struct {
			Name   string `json:"name"`
			Origin string `json:"httpOrigin"`
		} `json:"data"`
	}](ctx, f.codexDaemon, "mcpServerStatus/list", query{thread, server, "toolsAndAuthOnly"})
	if errors.Is(err, errCodexRefused) {
		return nil, nil
	}
	for _, s := range list.Servers {
		port, bad := netip.ParseAddrPort(strings.TrimPrefix(s.Origin, "http://"))
		if s.Name == server && bad == nil && port.Addr().IsLoopback() {
			return f.terminalAt(ctx, port.String()), nil
		}
	}
	return nil, err
}

func (f *codexFollower) terminalAt(ctx context.Context, address string) *codexTerminal {
	if known := f.terminals[address]; known != nil {
		return known
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return &codexTerminal{ended: true}
	}
	terminal := &codexTerminal{}
	f.terminals[address] = terminal
	f.watchers.Go(func() {
		if outlast(ctx, conn); ctx.Err() != nil {
			return
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.terminals, address)
		for _, t := range f.threads {
			if t.terminal == terminal && t.leave() {
				f.report(t.Thread)
			}
		}
	})
	return terminal
}

// outlast returns once nothing listens at the other end of conn. It sends
// nothing, and connects again when the server only drops an idle connection.
func outlast(ctx context.Context, conn net.Conn) {
	const pause = 50 * time.Millisecond
	for address, err := conn.RemoteAddr().String(), error(nil); err == nil; {
		held := conn
		stop := context.AfterFunc(ctx, func() { _ = held.Close() })
		_, _ = io.Copy(io.Discard, held)
		stop()
		_ = held.Close()
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
}
