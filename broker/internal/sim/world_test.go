package sim

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// Every story begins at this moment, on this machine, which has this repository.
const firstMachine, firstRepo = "laptop", "/src/shop"

var beginning = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// A world is everything around the brokers of one story.
type world struct {
	// dir is a real folder, for the settings files.
	dir string
	// newStore returns a machine's empty store.
	newStore func() storage
	now      time.Time
	machines []*machine
	hub      hub
	actors   []*actor
	lastPID  int
	lastCall int
	// ringFailure is what comes of ringing a doorbell.
	ringFailure error
	out         output
	// onReply, if it is set, is told of each reply before its client is.
	onReply func(c *client, op string, answer []byte)
}

// A machine is a broker with its disk, and the work that it has asked for and the story has yet to finish.
type machine struct {
	*disk
	world    *world
	name     string
	linked   bool
	broker   *broker
	settings map[string]string
	gates    []gate
	launches []launch
	lookups  []func()
	// printed is the last state that the story has shown of each message and task.
	printed map[string]string
}

func newWorld(dir string, newStore func() storage) *world {
	w := &world{dir: dir, newStore: newStore, now: beginning, hub: newHub()}
	w.machine(firstMachine)
	return w
}

// machine returns the machine of that name, which it makes if need be.
func (w *world) machine(name string) *machine {
	if i := slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == name }); i >= 0 {
		return w.machines[i]
	}
	m := &machine{disk: newDisk(), world: w, name: name, settings: map[string]string{"notify_command": "notify"}, printed: map[string]string{}}
	m.addRepo(firstRepo)
	m.broker = NewBroker(m, w.newStore(), m.loadSettings(), w.now)
	w.machines = append(w.machines, m)
	return m
}

func (w *world) newProcess() identity.Process {
	w.lastPID++
	return identity.Process{PID: w.lastPID, Start: 1}
}

// play takes one input, and returns what came of it.
func (w *world) play(line string) []string {
	w.out = output{firstCall: w.lastCall + 1}
	if rest, ok := strings.CutPrefix(line, "repeat "); ok {
		count, rest, _ := strings.Cut(rest, " ")
		for n := range must(strconv.Atoi(count)) {
			for part := range strings.SplitSeq(rest, ";") {
				w.do(must(parse(strings.ReplaceAll(part, "$n", strconv.Itoa(n+1)))))
			}
		}
		w.out.changes(w.machines)
		return w.out.tally()
	}
	w.do(must(parse(line)))
	return w.out.lines(w.machines)
}

func (w *world) do(in input) {
	m := w.machine(in.text("on", firstMachine))
	args := in.words[1:]
	switch verb := in.words[0]; verb {
	case "settings":
		for key := range in.values {
			m.settings[key] = in.text(key, "")
		}
		m.restart(true)
	case "restart", "crash":
		m.restart(verb == "restart")
	case "after":
		w.now = w.now.Add(span(args[0]))
		for _, m := range w.machines {
			m.broker.Advance(w.now)
		}
	case "sleep":
		w.now = w.now.Add(span(args[0]))
		for _, m := range w.machines {
			m.broker.Wake(w.now)
		}
	case "repo", "worktree", "folder", "move", "checkout", "remove", "restore":
		m.changeDisk(verb, args, in)
	case "agent", "shell", "container":
		for _, name := range args {
			m.addActor(verb, name, in)
		}
	case "clash":
		m.setClashes(m.Locate(args[0]), m.Locate(args[1]), args[2:])
	case "uncheckable":
		m.uncheckable = nil
		for _, dir := range args {
			m.uncheckable = append(m.uncheckable, m.Locate(dir).ID)
		}
	case "doorbells":
		w.ringFailure = choose(args[0], map[string]error{"work": nil, "fail": errors.New("nobody listens")})
	case "gate":
		m.finishGate(args[0], in.text("text", ""))
	case "launch":
		m.finishLaunch(args[0], choose(args[1], map[string]error{"succeeds": nil, "fails": errors.New("tmux is missing")}))
	case "history":
		if m.broker.SlowHistory = choose(args[0], map[string]bool{"stalls": true, "recovers": false, "answers": false}); args[0] == "answers" {
			shift(&m.lookups, "lookup")()
		}
	case "link", "unlink", "hub", "deliver", "redeliver", "lose":
		w.changeLink(verb, args, in)
	default:
		w.act(in)
	}
	w.settle()
}

// settle carries out the effects that need no word from the story, until there are none.
func (w *world) settle() {
	for busy := true; busy; {
		busy = false
		for _, m := range w.machines {
			w.collectPackets(m)
			e := m.broker.TakeEffects()
			m.gates, m.launches, m.lookups = append(m.gates, e.Gates...), append(m.launches, e.Launches...), append(m.lookups, e.Lookups...)
			w.out.add(m, e)
			for _, r := range e.Rings {
				r.Finish(w.ringFailure)
				busy = true
			}
		}
	}
}

func (m *machine) loadSettings() config.Settings {
	var plain, gates string
	for key, value := range m.settings {
		switch key {
		case "on":
		case "gates":
			gates = fmt.Sprintf("[[gates]]\nrepo = %q\n", firstRepo)
			for event := range strings.SplitSeq(value, ",") {
				gates += event + " = \"gate\"\n"
			}
		default:
			plain += fmt.Sprintf("%s = %q\n", key, value)
		}
	}
	file := filepath.Join(m.world.dir, "config.toml")
	check(os.WriteFile(file, []byte(plain+gates), 0o600))
	return must(config.Load(file, nil))
}

// restart ends every connection and all unfinished work without a word, as the end of a broker does.
func (m *machine) restart(clean bool) {
	for _, a := range m.world.actors {
		for _, c := range a.clients {
			if a.machine == m {
				c.conn = nil
			}
		}
	}
	m.gates, m.launches, m.lookups = nil, nil, nil
	m.broker.Restart(m.loadSettings(), clean)
}

func (m *machine) changeDisk(verb string, args []string, in input) {
	switch dir := args[0]; verb {
	case "repo":
		m.addRepo(dir)
	case "worktree":
		m.addWorktree(dir, in.text("branch", path.Base(dir)), m.Locate(in.text("of", firstRepo)))
	case "folder":
		m.put(identity.Place{Path: dir})
	case "remove":
		m.remove(dir)
	case "restore":
		m.put(m.removed[dir])
	case "move":
		p := m.remove(dir)
		p.Path = args[1]
		m.put(p)
	case "checkout":
		p := m.remove(dir)
		p.Branch = args[1]
		m.put(p)
	}
}

// finishGate ends the oldest gate that runs.
func (m *machine) finishGate(how, text string) {
	shift(&m.gates, "gate").Finish(choose(how, map[string]verdict{
		"passes": {}, "refuses": {Refused: true, Text: text}, "breaks": {Text: "the gate failed"}, "hangs": {TimedOut: true, Text: "the gate did not end in time"},
	}))
}

// finishLaunch gives a helper its worktree and its process, which has not reported yet.
func (m *machine) finishLaunch(name string, failure error) {
	i := slices.IndexFunc(m.launches, func(l launch) bool { return l.Name == name })
	if i < 0 {
		panic("no launch of " + name + " is under way")
	}
	l := m.launches[i]
	m.launches = slices.Delete(m.launches, i, i+1)
	a := &actor{name: name, machine: m, host: l.Host, inbox: true, caller: protocol.Caller{Dir: l.Path}, program: program{Process: m.world.newProcess()}}
	if failure == nil {
		m.addWorktree(l.Path, name, l.Origin)
		m.world.actors = append(m.world.actors, a)
	}
	l.Finish(a.program.Process, failure)
}

func choose[T any](word string, choices map[string]T) T {
	choice, ok := choices[word]
	if !ok {
		panic(word + " is not one of the choices")
	}
	return choice
}

func shift[T any](queue *[]T, what string) T {
	if len(*queue) == 0 {
		panic("no " + what + " is under way")
	}
	first := (*queue)[0]
	*queue = (*queue)[1:]
	return first
}
