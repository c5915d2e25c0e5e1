package appserver

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// terminalState is a Codex that a person sits at. No field says whether a thread
// has one. But each terminal serves tools to its threads on a loopback port, and
// the daemon tells which: that port names the terminal, and closes when it ends.
type terminalState struct {
	ended bool
	// guessed is set for a terminal that was found by its process, because no port names it.
	guessed bool
}

// terminalOf returns the terminal that opened a thread, or nil if the daemon names none.
func (f *follower) terminalOf(ctx context.Context, thread string) (*terminalState, error) {
	port, err := f.terminalPort(ctx, thread)
	if !port.IsValid() {
		return nil, err
	}
	return f.terminalAt(ctx, port), nil
}

// terminalPort returns the port of the terminal that opened a thread. It is not valid if the daemon names none.
func (d *Daemon) terminalPort(ctx context.Context, thread string) (none netip.AddrPort, err error) {
	type query struct {
		Thread string `json:"threadId"`
		Server string `json:"serverName"`
		Detail string `json:"detail"`
	}
	const server = "codex_tui"
	list, err := Call[struct {
		Servers []struct {
			Name   string `json:"name"`
			Origin string `json:"httpOrigin"`
		} `json:"data"`
	}](ctx, d, "mcpServerStatus/list", query{thread, server, "toolsAndAuthOnly"})
	if errors.Is(err, errRefused) {
		return none, nil
	}
	for _, s := range list.Servers {
		port, bad := netip.ParseAddrPort(strings.TrimPrefix(s.Origin, "http://"))
		if s.Name == server && bad == nil && port.Addr().IsLoopback() {
			return port, nil
		}
	}
	return none, err
}

func (f *follower) terminalAt(ctx context.Context, port netip.AddrPort) *terminalState {
	address := port.String()
	if known := f.terminals[address]; known != nil && !known.ended {
		return known
	}
	if !portInUse(port) {
		return &terminalState{ended: true}
	}
	terminal := &terminalState{}
	f.terminals[address] = terminal
	maps.DeleteFunc(f.terminals, func(_ string, t *terminalState) bool { return t.ended })
	f.watch(ctx, terminal, func() bool { return portInUse(port) })
	return terminal
}

// watch waits in the background for a terminal's end, and reports the threads that it leaves.
func (f *follower) watch(ctx context.Context, terminal *terminalState, runs func() bool) {
	f.watchers.Go(func() {
		for tick := time.Tick(250 * time.Millisecond); runs(); {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, t := range f.terminalEnded(ctx, terminal) {
			f.listener.Changed(t)
		}
	})
}

// portInUse reports whether a program listens on a port. It tries to bind it, and so neither connects nor listens.
func portInUse(port netip.AddrPort) bool {
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: int(port.Port()), Addr: port.Addr().As16()})
	if port.Addr().Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Port: int(port.Port()), Addr: port.Addr().As4()}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return true
	}
	defer func() { _ = unix.Close(fd) }()
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) // Its closed connections do not count.
	return unix.Bind(fd, address) != nil
}
