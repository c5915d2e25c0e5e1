package sim

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// An actor is an agent, a shell or a container, under the name that the story gives it.
type actor struct {
	name    string
	machine *machine
	caller  protocol.Caller
	// program is the agent that this is, or runs under.
	program program
	host    protocol.Host
	// inbox is set for an agent that can be rung, and unrecognized for one whose host relay cannot tell.
	inbox, unrecognized bool
	container           string
	clients             map[string]*client
}

// actor returns the latest actor of that name.
func (w *world) actor(name string) *actor {
	for _, a := range slices.Backward(w.actors) {
		if a.name == name {
			return a
		}
	}
	panic(name + " is neither an event nor anybody in this story")
}

// addActor starts an agent or a shell, and prints its session's name if that is not the story's for it.
func (m *machine) addActor(kind, name string, in input) {
	w := m.world
	is := func(key, otherwise string) bool { return in.text(key, otherwise) == "true" }
	a := &actor{name: name, machine: m, host: protocol.Host(in.text("host", "claude"))}
	a.caller = protocol.Caller{Session: in.text("session", ""), Conversation: in.text("conversation", ""), Marker: in.text("marker", "")}
	if under := in.text("under", ""); under != "" {
		a.program = w.actor(under).program
	}
	w.actors = append(w.actors, a)
	switch kind {
	case "container":
		a.container = name
		return
	case "shell":
		a.caller.Dir, a.caller.As = in.text("in", firstRepo), in.text("as", name)
	case "agent":
		a.caller.Dir, a.inbox, a.unrecognized = in.text("in", path.Join(path.Dir(firstRepo), name)), is("inbox", "true"), !is("recognized", "true")
		if m.Locate(a.caller.Dir).ID == 0 {
			m.addWorktree(a.caller.Dir, path.Base(a.caller.Dir), m.Locate(firstRepo))
		}
		if !a.program.Shared {
			a.program = program{Process: w.newProcess(), Shared: is("shared", "false"), OneShot: is("one_shot", "false")}
		}
		event := hostevent.Start
		if !is("hooks", "true") {
			event = hostevent.Attach
		}
		failed := false
		c := a.client("")
		c.request("agent", a.report(string(event)), func(r reply) {
			if failed = r.Error != nil; failed {
				c.begin("agent", nil).print(r)
			}
		})
		if failed {
			return
		}
	}
	c := a.client("")
	c.request("join", object{}, func(r reply) {
		if r.Error != nil || r.Result.text("name") != name {
			c.begin("join", []string{"name"}).print(r)
		}
	})
}

// report returns what the agent's hooks say with every event.
func (a *actor) report(event string) object {
	body := object{"host": toJSON("", string(a.host)), "event": toJSON("", event)}
	if a.inbox {
		body["inbox"] = toJSON("", "inbox")
	}
	return body
}

// client returns one of the actor's commands. Each is a process of its own, with one connection.
func (a *actor) client(suffix string) *client {
	if a.clients == nil {
		a.clients = map[string]*client{}
	}
	if a.clients[suffix] == nil {
		name := strings.TrimSuffix(a.name+"/"+suffix, "/")
		a.clients[suffix] = &client{actor: a, name: name, process: a.machine.world.newProcess(), marks: map[string]protocol.Mark{}}
	}
	return a.clients[suffix]
}

func (a *actor) peer(command identity.Process) peer {
	p := peer{Ancestry: []identity.Process{command, cmp.Or(a.program.Process, identity.Process{PID: -1})}, Program: a.program, Container: a.container}
	if a.unrecognized {
		p.Program = program{}
	}
	return p
}

// act takes a line that begins with WHO or WHO/COMMAND.
func (w *world) act(in input) {
	name, suffix, _ := strings.Cut(in.words[0], "/")
	a := w.actor(name)
	c, b := a.client(suffix), a.machine.broker
	switch verb := in.words[1]; verb {
	case "disconnects":
		c.disconnect()
	case "dies":
		for _, other := range slices.Sorted(maps.Keys(a.clients)) {
			if suffix == "" || other == suffix {
				a.clients[other].disconnect()
				b.Observe(a.clients[other].process, protocol.Offline)
				delete(a.clients, other)
			}
		}
		if suffix == "" && a.program.Process.PID != 0 {
			b.Observe(a.program.Process, protocol.Offline)
		}
	case "looks":
		b.Observe(a.program.Process, protocol.SessionState(in.words[2]))
	case "enters":
		a.caller.Dir = in.words[2]
	default:
		c.run(verb, in)
	}
}

// agentAt returns the story's name for the agent that a ring is for.
func (w *world) agentAt(r ring) string {
	for _, a := range w.actors {
		if a.program.Process == r.Process && (!a.program.Shared || a.caller.Conversation == r.Conversation) {
			return a.name
		}
	}
	return "nobody"
}
