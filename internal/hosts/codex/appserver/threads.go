package appserver

import (
	"context"
	"encoding/json/v2"
	"errors"
	"slices"
	"sync"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

type wireStatus struct {
	Type  string   `json:"type"`
	Flags []string `json:"activeFlags"`
}

func (s wireStatus) state() protocol.SessionState {
	switch {
	case s.Type == "notLoaded":
		return protocol.Offline
	case s.Type != "active":
		return protocol.Idle
	case len(s.Flags) > 0:
		return protocol.NeedsInput
	}
	return protocol.Busy
}

type wireThread struct {
	ID        string     `json:"id"`
	Dir       string     `json:"cwd"`
	Ephemeral bool       `json:"ephemeral"`
	Parent    string     `json:"parentThreadId"`
	Status    wireStatus `json:"status"`
}

// loadedThread is a thread in the daemon.
type loadedThread struct {
	hosts.Conversation
	// hidden is set for a thread that is not a person's, such as a subagent's.
	hidden bool
	// terminal is nil if it is not known.
	terminal *terminalState
	// resumed is set once another terminal than its first may be showing it.
	resumed bool
}

type follower struct {
	*Daemon
	self        hosts.Target
	listener    hosts.ConversationListener
	terminalsIn func(dir string) []identity.Process

	// mu orders the daemon's notifications and the ends of terminals.
	mu        sync.Mutex
	threads   map[string]*loadedThread
	terminals map[string]*terminalState
	watchers  sync.WaitGroup
}

// Follow tells the listener of the daemon's conversations, and then of each change until the connection
// ends. self is the daemon's process and socket. terminalsIn returns the terminals that run in a folder.
func (d *Daemon) Follow(ctx context.Context, self hosts.Target, terminalsIn func(dir string) []identity.Process, listener hosts.ConversationListener) (err error) {
	f := &follower{Daemon: d, self: self, terminalsIn: terminalsIn, listener: listener, threads: map[string]*loadedThread{}, terminals: map[string]*terminalState{}}
	defer f.watchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for err = f.catchUp(ctx); err == nil; {
		var frame rpcFrame
		frame, err = d.next(ctx)
		if err == nil {
			err = f.handle(ctx, frame)
		}
	}
	return err
}

func (f *follower) catchUp(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	loaded, err := Call[struct {
		IDs []string `json:"data"`
	}](ctx, f.Daemon, "thread/loaded/list", struct{}{})
	if err != nil {
		return err
	}
	slices.Sort(loaded.IDs) // Oldest first, since an id begins with its time.
	for _, id := range loaded.IDs {
		t, err := f.fetch(ctx, id)
		if err != nil {
			return err
		}
		f.supersede(t)
	}
	var threads []hosts.Conversation
	for _, id := range slices.Backward(loaded.IDs) { // The newest is the likeliest to have been resumed.
		t := f.threads[id]
		if !t.Abandoned && t.terminal != nil && t.terminal.ended {
			t.Abandoned = !f.findTerminal(ctx, t)
		}
		if !t.hidden {
			threads = append(threads, t.Conversation)
		}
	}
	slices.Reverse(threads)
	f.listener.Listed(f.self.Process, threads)
	return nil
}

// fetch reads a thread from the daemon, and tracks it.
func (f *follower) fetch(ctx context.Context, id string) (*loadedThread, error) {
	thread, err := f.readThread(ctx, id)
	if errors.Is(err, errRefused) {
		return f.track(ctx, wireThread{ID: id, Ephemeral: true})
	} else if err != nil {
		return nil, err
	}
	return f.track(ctx, thread)
}

func (d *Daemon) readThread(ctx context.Context, id string) (wireThread, error) {
	type named struct {
		ID string `json:"threadId"`
	}
	read, err := Call[struct {
		Thread wireThread `json:"thread"`
	}](ctx, d, "thread/read", named{id})
	read.Thread.ID = id
	return read.Thread, err
}

// track adds a thread to those that are followed, and finds its terminal.
func (f *follower) track(ctx context.Context, wire wireThread) (t *loadedThread, err error) {
	t = &loadedThread{
		Conversation: hosts.Conversation{Process: f.self.Process, Inbox: f.self.Inbox, ID: wire.ID, Dir: wire.Dir, State: wire.Status.state()},
		hidden:       wire.Ephemeral || wire.Parent != "",
	}
	f.threads[t.ID] = t
	if !t.hidden {
		t.terminal, err = f.terminalOf(ctx, t.ID)
	}
	return t, err
}

// handle applies one of the daemon's notifications.
func (f *follower) handle(ctx context.Context, frame rpcFrame) error {
	var notice struct {
		Thread wireThread `json:"thread"`
		ID     string     `json:"threadId"`
		Turn   string     `json:"turnId"`
		Status wireStatus `json:"status"`
	}
	if json.Unmarshal(frame.Params, &notice) != nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	t, state := f.threads[notice.ID], notice.Status.state()
	switch changed := frame.Method == "thread/status/changed"; {
	case frame.Method == "thread/started":
		return f.announce(f.track(ctx, notice.Thread))
	case changed && t == nil && state != protocol.Offline: // Nothing else tells of a thread that is loaded again.
		return f.announce(f.fetch(ctx, notice.ID))
	case t == nil:
		return nil
	case frame.Method == "thread/closed", changed && state == protocol.Offline:
		delete(f.threads, notice.ID)
		t.State, t.Abandoned = protocol.Offline, false
	case changed:
		if t.Abandoned && t.State == protocol.Idle && state != protocol.Idle {
			f.reconsider(ctx, t)
		}
		t.State = state
	// The daemon's only word of a resume of a loaded thread is that it tells everybody the thread's goal.
	case frame.Method == "thread/goal/cleared":
		f.resume(ctx, t)
	case frame.Method == "thread/goal/updated" && t.Abandoned && notice.Turn == "":
		f.reconsider(ctx, t)
	default:
		return nil
	}
	if !t.hidden {
		f.listener.Changed(t.Conversation)
	}
	return nil
}

// announce reports a thread that is newly tracked, after the one whose name it is to inherit.
func (f *follower) announce(t *loadedThread, err error) error {
	if err != nil || t.hidden {
		return err
	}
	for _, old := range f.supersede(t) {
		f.listener.Changed(old)
	}
	f.listener.Changed(t.Conversation)
	return nil
}
