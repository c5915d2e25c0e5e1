package top

import (
	"context"
	"fmt"
	"slices"
	"time"

	"charm.land/bubbles/v2/textinput"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"github.com/relay/relay/client"
)

// board is the model of the screen.
type board struct {
	ctx           context.Context
	client        *client.Client
	width, height int
	snapshot
	// loaded is set once there has been a snapshot, and stale while it is out of date.
	loaded bool
	stale  error
	// events are the exits and the changes of tasks, newest first.
	events []event

	inboxPane, sessionPane, queuePane, taskPane, feedPane pane
	focus                                                 *pane
	// unfolded is set while the sessions that are gone have a row each.
	unfolded bool
	// opened is the row whose message or task fills the screen, if any does.
	opened row
	reader viewport.Model
	// draft is what is being written, if anything is. The writer has its text.
	draft  draft
	writer textinput.Model
	// lastAction is the outcome of the last action.
	lastAction outcome
}

type outcome struct {
	text string
	err  error
	// draft is what the person is to write next, such as a text that could not be sent.
	draft draft
}

// tick comes each second, to redraw the ages without asking the broker.
type tick struct{}

func nextTick() tea.Cmd { return tea.Tick(time.Second, func(time.Time) tea.Msg { return tick{} }) }

func newBoard(ctx context.Context, c *client.Client) *board {
	b := &board{
		ctx: ctx, client: c, reader: viewport.New(), writer: textinput.New(),
		inboxPane:   pane{important: true},
		sessionPane: pane{important: true, empty: "no sessions yet"},
		feedPane:    pane{empty: "nothing has happened yet"},
	}
	b.focus, b.writer.Prompt = &b.inboxPane, ""
	b.fill()
	return b
}

// listing reports whether the screen shows the panes, and not an opened row.
func (b *board) listing() bool { return b.opened.key == "" }

// panes returns the visible panes, from the top of the screen to the bottom.
func (b *board) panes() []*pane {
	all := []*pane{&b.inboxPane, &b.sessionPane, &b.queuePane, &b.taskPane, &b.feedPane}
	return slices.DeleteFunc(all, func(p *pane) bool { return len(p.rows) == 0 && p.empty == "" })
}

// fill rebuilds the rows of every pane from the snapshot.
func (b *board) fill() {
	switch {
	case !b.loaded:
		b.inboxPane.empty = "…"
	case b.inboxErr != nil:
		b.inboxPane.empty = b.inboxErr.Error()
	default:
		b.inboxPane.empty = "nothing needs you"
	}
	inbox, queues := b.inboxRows(), b.queueRows()
	b.inboxPane.set(fmt.Sprintf("Inbox (%d)", len(inbox)+b.inbox.Count-len(b.inbox.Items)), inbox)
	b.sessionPane.set(fmt.Sprintf("Sessions (%d)", len(b.sessions)), sessionRows(b.sessions, b.unfolded, b.width))
	b.queuePane.set(fmt.Sprintf("Queues (%d)", len(queues)), queues)
	b.taskPane.set(fmt.Sprintf("Tasks (%d)", len(b.tasks)), taskRows(b.tasks))
	b.feedPane.set("Feed, newest first", feedRows(b.feed, b.events))
	if !slices.Contains(b.panes(), b.focus) {
		b.focus, b.inboxPane.lost = &b.inboxPane, true // A key that was meant for the hidden pane must not act here.
	}
	if len(b.focus.rows) > 0 && b.focus != &b.feedPane {
		b.focus.pinned = true // Otherwise a key could act on a new row that has just moved under the cursor.
	}
}

// load takes a new snapshot, and rings the terminal's bell if something new needs the person.
func (b *board) load(now snapshot) (cmd tea.Cmd) {
	if b.loaded && hasNews(b.needs(), now.needs()) {
		cmd = tea.Raw("\a")
	}
	b.events = newest(append(b.events, changes(b.snapshot, now)...))
	b.snapshot, b.loaded, b.stale = now, true, nil
	b.fill()
	return cmd
}

// Init implements tea.Model.
func (b *board) Init() tea.Cmd { return nextTick() }

// Update implements tea.Model.
func (b *board) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		b.width, b.height = msg.Width, msg.Height
		b.fill()
		b.layOutReader()
	case snapshot:
		cmd = b.load(msg)
	case fetchFailed:
		b.stale = msg.err
	case tick:
		b.fill()
		cmd = nextTick()
	case wholeMessage:
		cmd = b.showWhole(msg.Message)
	case wholeTask:
		b.showWholeTask(msg.Task)
	case outcome:
		b.lastAction = msg
		if msg.draft.exists() && !b.draft.exists() {
			cmd = b.write(msg.draft)
		}
	case tea.KeyPressMsg:
		b.lastAction = outcome{}
		cmd = b.press(msg)
	default:
		b.writer, cmd = b.writer.Update(msg)
	}
	return b, cmd
}
