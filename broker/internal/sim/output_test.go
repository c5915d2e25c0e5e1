package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// output gathers what one input causes. It prints that in an order of its own,
// so that a story does not depend on the order of the broker's work.
type output struct {
	// firstCall is the number of the input's own call. Lower ones were waiting.
	firstCall int
	replies   []replyLine
	stored    map[*machine]map[string]string
	effects   []string
	packets   []string
}

type replyLine struct {
	call int
	// outcome is "ok", "waits" or an error's code.
	outcome string
	text    []string
}

// An exchange is one input's request, which may be answered during a later input.
type exchange struct {
	world    *world
	number   int
	label    string
	fields   []string
	answered bool
}

func (c *client) begin(verb string, fields []string) *exchange {
	w := c.actor.machine.world
	w.lastCall++
	return &exchange{world: w, number: w.lastCall, label: c.name + "'s " + verb, fields: fields}
}

func (c *exchange) print(r reply) {
	line := replyLine{c.number, "ok", describe(r.Result, c.fields)}
	if e := r.Error; e != nil {
		line = replyLine{c.number, string(e.Code), []string{describeError(e)}}
	}
	if c.number < c.world.out.firstCall {
		line.outcome = c.label + ": " + line.outcome
		for i, text := range line.text {
			line.text[i] = c.label + ": " + text
		}
	}
	// A call that is answered within its own input has not had to wait.
	waited := func(old replyLine) bool { return old.call == c.number && old.outcome == "waits" }
	c.world.out.replies, c.answered = append(slices.DeleteFunc(c.world.out.replies, waited), line), true
}

func (c *exchange) noteIfWaiting() {
	if !c.answered {
		c.world.out.replies = append(c.world.out.replies, replyLine{c.number, "waits", []string{"waits"}})
	}
}

func (o *output) add(m *machine, e effects) {
	if o.stored == nil {
		o.stored = map[*machine]map[string]string{}
	}
	if o.stored[m] == nil {
		o.stored[m] = map[string]string{}
	}
	for _, s := range e.Stored {
		o.stored[m][s.ID] = s.State
	}
	note := func(kind string, words ...string) {
		o.effects = append(o.effects, m.heading(kind)+strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
	}
	for _, r := range e.Rings {
		note("ring", m.world.agentAt(r)+",", unread(r.Unread))
	}
	for _, n := range e.Notices {
		note("notice", n.Event, n.Session, n.ID)
	}
	for _, g := range e.Gates {
		var task string
		if g.Task != nil {
			task = "on " + quote(g.Task.Title)
		}
		note("gate", g.Event, "for", g.Session, "in", cmp.Or(g.Worktree, "relay's home"), task)
	}
	for _, changed := range e.Checks {
		var folders []string
		for _, p := range changed {
			folders = append(folders, p.Folder())
		}
		note("check", folders...)
	}
	for _, l := range e.Launches {
		note("launch", l.Name, "("+string(l.Host)+") in", l.Path, "from", l.Origin.Path, map[bool]string{true: "with its changes"}[l.Fork])
	}
}

func unread(n int) string { return fmt.Sprintf("%d unread", n) }

func (m *machine) heading(kind string) string {
	if len(m.world.machines) > 1 {
		return kind + " on " + m.name + ": "
	}
	return kind + ": "
}

// changes returns a line for each machine on which a message or a task is in another state than was last printed.
func (o *output) changes(machines []*machine) (lines []string) {
	for _, m := range machines {
		var changes []string
		byNumber := func(a, b string) int {
			return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
		}
		for _, id := range slices.SortedFunc(maps.Keys(o.stored[m]), byNumber) {
			if state := o.stored[m][id]; state != m.printed[id] {
				m.printed[id], changes = state, append(changes, id+" "+state)
			}
		}
		if len(changes) > 0 {
			lines = append(lines, m.heading("stored")+strings.Join(shorten(changes), ", "))
		}
	}
	return lines
}

func (o *output) lines(machines []*machine) (lines []string) {
	waited := func(r replyLine) int { return map[bool]int{true: 1}[r.call < o.firstCall] }
	slices.SortStableFunc(o.replies, func(a, b replyLine) int { return cmp.Or(waited(a)-waited(b), a.call-b.call) })
	for _, r := range o.replies {
		lines = append(lines, r.text...)
	}
	slices.Sort(o.effects)
	slices.Sort(o.packets)
	return slices.Concat(lines, o.changes(machines), o.effects, slices.Compact(o.packets))
}

// tally counts the outcomes of a repeated input.
func (o *output) tally() (lines []string) {
	counts := map[string]int{}
	for _, r := range o.replies {
		counts[r.outcome]++
	}
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("%d × %s", counts[outcome], outcome))
	}
	return lines
}

// shorten leaves out the middle of a long list.
func shorten(list []string) []string {
	if len(list) <= 20 {
		return list
	}
	return []string{list[0], fmt.Sprintf("(%d more)", len(list)-2), list[len(list)-1]}
}
