package top

import (
	"context"
	"fmt"
	"time"

	"charm.land/bubbles/v2/textinput"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

// board is the model of the screen.
type board struct {
	ctx           context.Context
	client        *client.Client
	width, height int
	snapshot
	stale error

	sessionPane, queuePane, taskPane, feedPane pane
	focus                                      int
	// opened is the message that fills the screen, if it has an id.
	opened client.Message
	reader viewport.Model
	// to is the recipient of the message that is being written, if any.
	to     string
	writer textinput.Model
	// lastAction is the outcome of the last action.
	lastAction outcome
}

type outcome struct {
	text string
	err  error
	// unsent is what was being written, if the error is that of sending it.
	unsent, to string
}

// tick comes each second, to redraw the ages without asking the broker.
type tick struct{}

func nextTick() tea.Cmd { return tea.Tick(time.Second, func(time.Time) tea.Msg { return tick{} }) }

func newBoard(ctx context.Context, c *client.Client) *board {
	b := &board{ctx: ctx, client: c, reader: viewport.New(), writer: textinput.New()}
	b.sessionPane.empty, b.queuePane.empty, b.feedPane.empty = "no sessions yet", "no unread messages", "no messages yet"
	b.writer.Prompt = ""
	b.fill()
	return b
}

// panes returns the visible panes. The task list is hidden while it is empty.
func (b *board) panes() []*pane {
	if len(b.tasks) == 0 {
		return []*pane{&b.sessionPane, &b.queuePane, &b.feedPane}
	}
	return []*pane{&b.sessionPane, &b.queuePane, &b.feedPane, &b.taskPane}
}

// fill rebuilds the rows of every pane from the snapshot.
func (b *board) fill() {
	b.sessionPane.set(fmt.Sprintf("Sessions (%d)", len(b.sessions)), sessionRows(b.sessions))
	b.queuePane.set(fmt.Sprintf("Queues (%d)", len(b.queues)), queueRows(b.queues))
	b.feedPane.set("Feed, newest first", feedRows(b.feed))
	b.taskPane.set(fmt.Sprintf("Tasks (%d)", len(b.tasks)), taskRows(b.tasks))
	b.focus %= len(b.panes())
	if p := b.panes()[b.focus]; len(p.rows) > 0 && p != &b.feedPane {
		p.pinned = true // Otherwise a key could act on a new row that has just moved under the cursor.
	}
}

// Init implements tea.Model.
func (b *board) Init() tea.Cmd { return nextTick() }

// Update implements tea.Model.
func (b *board) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		b.width, b.height = msg.Width, msg.Height
		b.layOutReader()
	case snapshot:
		b.snapshot, b.stale = msg, nil
		b.fill()
	case fetchFailed:
		b.stale = msg.err
	case tick:
		b.fill()
		cmd = nextTick()
	case client.Message:
		b.opened = msg
		b.layOutReader()
		b.reader.GotoTop()
	case outcome:
		b.lastAction = msg
		if msg.unsent != "" && b.to == "" {
			cmd = b.write(msg.to, msg.unsent)
		}
	case tea.KeyPressMsg:
		b.lastAction = outcome{}
		cmd = b.press(msg)
	default:
		b.writer, cmd = b.writer.Update(msg)
	}
	return b, cmd
}

func (b *board) press(msg tea.KeyPressMsg) (cmd tea.Cmd) {
	p, key := b.panes()[b.focus], msg.String()
	subject := p.selected()
	if b.opened.ID != 0 {
		subject = row{to: b.opened.To, message: b.opened}
	}
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case b.to != "":
		return b.typed(msg)
	case key == "s" && subject.to != "":
		return b.write(subject.to, "")
	case key == "a" && subject.message.Spawn != "" && b.opened.ID == 0:
		b.lastAction.text = "this is the whole prompt: press a again to start the helper"
		return b.open(subject.message.ID)
	case subject.message.ID != 0 && (key == "a" || key == "d" || key == "c"):
		b.opened = client.Message{}
		return b.decide(key, subject.message)
	case b.opened.ID != 0 && (key == "esc" || key == "q" || key == "enter"):
		b.opened = client.Message{}
	case b.opened.ID != 0:
		b.reader, cmd = b.reader.Update(msg)
	case key == "q":
		return tea.Quit
	case key == "enter" && subject.message.ID != 0:
		return b.open(subject.message.ID)
	default:
		b.navigate(p, key)
	}
	return cmd
}

func (b *board) navigate(p *pane, key string) {
	panes := len(b.panes())
	moves := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -b.height / 2, "pgdown": b.height / 2, "home": -len(p.rows), "end": len(p.rows)}
	switch key {
	case "tab", "right":
		b.focus = (b.focus + 1) % panes
	case "shift+tab", "left":
		b.focus = (b.focus + panes - 1) % panes
	case "a", "d", "c", "enter":
		b.lastAction.text = "select a message first, with tab and the arrows"
		return
	default:
		if !p.lost {
			p.move(moves[key])
		}
		p.pinned = p.cursor > 0
	}
	b.panes()[b.focus].lost = false
	b.fill()
}

func (b *board) open(id client.ID) tea.Cmd {
	return func() tea.Msg {
		m, err := b.client.Show(b.ctx, id)
		if err != nil {
			return outcome{err: err}
		}
		return m
	}
}

func (b *board) decide(key string, m client.Message) tea.Cmd {
	return func() tea.Msg {
		var err error
		switch key {
		case "a":
			m, err = client.Do(b.ctx, b.client, protocol.OpApprove, protocol.ApproveRequest{ID: m.ID, Bytes: m.Bytes})
		case "d":
			m, err = client.Do(b.ctx, b.client, protocol.OpDeny, protocol.IDRequest{ID: m.ID})
		default:
			m, err = b.client.Cancel(b.ctx, m.ID)
		}
		return outcome{text: fmt.Sprintf("%s is %s", m.ID, m.Outcome()), err: err}
	}
}

func (b *board) write(to, text string) tea.Cmd {
	b.to = to
	b.writer.SetValue(text)
	return b.writer.Focus()
}

func (b *board) typed(msg tea.KeyPressMsg) (cmd tea.Cmd) {
	to, text := b.to, b.writer.Value()
	switch msg.String() {
	case "enter":
		cmd = func() tea.Msg {
			receipt, err := b.client.Post(b.ctx, to, text, client.Timeout(5*time.Second))
			if err != nil {
				return outcome{err: err, unsent: text, to: to}
			}
			return outcome{text: receipt.Summary()}
		}
		fallthrough
	case "esc":
		b.to = ""
		b.writer.Blur()
	default:
		b.writer, cmd = b.writer.Update(msg)
	}
	return cmd
}
