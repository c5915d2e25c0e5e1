package top

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
)

// A binding is a key that can be used now. The footer shows each with its label.
type binding struct {
	key, label string
	run        func() tea.Cmd
}

// subject returns the row that keys act on.
func (b *board) subject() row {
	if b.listing() {
		return b.focus.selected()
	}
	return b.opened
}

// bindings returns the keys that apply to the subject, the most useful first.
func (b *board) bindings() (keys []binding) {
	add := func(applies bool, key, label string, run func() tea.Cmd) {
		if applies {
			keys = append(keys, binding{key, label, run})
		}
	}
	r, listing := b.subject(), b.listing()
	m, t, question := r.message, r.task, b.toAnswer(r)
	editable := t.ID != 0 && !t.Done()
	undecided := m.State == envelope.Held || m.Kept
	add(question.message.ID != 0, "r", "reply", func() tea.Cmd { return b.reply(question) })
	add(undecided, "a", "approve", func() tea.Cmd { return b.approve(r) })
	add(undecided, "d", "deny", func() tea.Cmd { return b.deny(m) })
	add(r.need == attention.NeedAllowance, "a", "resume", func() tea.Cmd { return b.resume(r.to) })
	add(t.State == protocol.TaskInReview, "a", "accept", func() tea.Cmd { return b.accept(t) })
	add(t.Done(), "o", "reopen", func() tea.Cmd { return b.reopen(r) })
	add(listing && (m.ID != 0 || t.ID != 0), "enter", "open", func() tea.Cmd { return b.open(r) })
	add(editable, "e", "edit", func() tea.Cmd { return b.edit(t) })
	add(editable, "t", "assign", func() tea.Cmd { return b.assign(t) })
	add(editable && !t.Hold, "h", "hold", func() tea.Cmd { return b.hold(t, true) })
	add(editable && t.Hold, "h", "end hold", func() tea.Cmd { return b.hold(t, false) })
	add(r.session.Kind == envelope.Agent && (r.session.State.Live() || r.session.Attach != ""), "enter", "go to it", func() tea.Cmd { return b.goTo(r.session) })
	add(r.key == foldKey, "enter", "", b.toggleFold)
	add(r.to != "", "s", "send", func() tea.Cmd { return b.writeTo(r.to) })
	add(m.State.Pending(), "c", "cancel", func() tea.Cmd { return b.cancel(m) })
	add(listing, "n", "new task", b.addTask)
	add(listing && slices.ContainsFunc(b.sessions, client.Session.Gone), "g", "gone", b.toggleFold)
	return keys
}

// toAnswer returns the row whose message "r" answers, or an empty row. On a row that
// has no message, it is the oldest one for the person, by preference from that row's session.
func (b *board) toAnswer(subject row) (found row) {
	if subject.message.ID != 0 {
		if b.canAnswer(subject.message) {
			return subject
		}
		return row{}
	}
	for _, r := range b.inboxPane.rows {
		switch {
		case !b.canAnswer(r.message):
		case r.to == subject.to:
			return r
		case found.key == "":
			found = r
		}
	}
	return found
}

// help returns the footer's line of keys. It leaves out the least useful ones if there is no room.
func (b *board) help() string {
	var words []string
	for _, k := range b.bindings() {
		if k.label != "" {
			words = append(words, k.key+" "+k.label)
		}
	}
	last := "q quit"
	if !b.listing() {
		words, last = append(words, "↑↓ scroll"), "esc back"
	} else {
		words = append(words, "tab pane", "↑↓ select")
	}
	for len(words) > 0 && len([]rune(strings.Join(words, "  ")+"  "+last)) > b.width {
		words = words[:len(words)-1]
	}
	return strings.Join(append(words, last), "  ")
}

const selectEditable = "select a task that is not done first"

// whyNot says why a key that acts on a row did nothing.
var whyNot = map[string]string{
	"r":     "only a message for you can be answered; s writes to a session",
	"a":     "select something that waits for your approval first",
	"d":     "select something that waits for your approval first",
	"c":     "select an unread message first",
	"s":     "select a session or a message first",
	"o":     "select a task that was done first",
	"e":     selectEditable,
	"t":     selectEditable,
	"h":     selectEditable,
	"enter": "select a message, a task or a running agent first",
}

func (b *board) press(msg tea.KeyPressMsg) (cmd tea.Cmd) {
	key := msg.String()
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case b.draft.exists():
		return b.typed(msg)
	}
	keys := b.bindings()
	if at := slices.IndexFunc(keys, func(k binding) bool { return k.key == key }); at >= 0 {
		return keys[at].run()
	}
	switch {
	case !b.listing() && (key == "esc" || key == "q" || key == "enter"):
		b.opened = row{}
	case whyNot[key] != "":
		b.lastAction.text = whyNot[key]
	case !b.listing():
		b.reader, cmd = b.reader.Update(msg)
	case key == "q":
		return tea.Quit
	default:
		b.navigate(key)
	}
	return cmd
}

func (b *board) navigate(key string) {
	p, panes := b.focus, b.panes()
	moves := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -b.height / 2, "pgdown": b.height / 2, "home": -len(p.rows), "end": len(p.rows)}
	switch at := slices.Index(panes, p); key {
	case "tab", "right":
		b.focus = panes[(at+1)%len(panes)]
	case "shift+tab", "left":
		b.focus = panes[(at+len(panes)-1)%len(panes)]
	default:
		if !p.lost {
			p.move(moves[key])
		}
		p.pinned = p.cursor > 0
	}
	b.focus.lost = false
	b.fill()
}

// toggleFold shows or hides the sessions that are gone, and selects the row that stands for them.
func (b *board) toggleFold() tea.Cmd {
	b.unfolded, b.focus = !b.unfolded, &b.sessionPane
	b.focus.cursor = slices.IndexFunc(b.focus.rows, func(r row) bool { return r.key == foldKey })
	b.focus.top, b.focus.pinned, b.focus.lost = b.focus.cursor, true, false
	b.fill()
	return nil
}
