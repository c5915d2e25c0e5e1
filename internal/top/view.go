package top

import (
	"cmp"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/tasktext"
)

const (
	minWidth, minHeight = 40, 10
	// footerLines are the line for notices and the line for keys.
	footerLines = 2
)

// View implements tea.Model.
func (b *board) View() tea.View {
	view := tea.View{AltScreen: true}
	switch {
	case b.width < minWidth || b.height < minHeight:
		view.Content = fit("too small; q quits", b.width)
	case !b.listing():
		view.Content = b.reader.View() + "\n" + b.footer()
	default:
		var lines []string
		panes := b.panes()
		for i, room := range b.share(panes) {
			lines = append(lines, panes[i].lines(b.width, room, panes[i] == b.focus)...)
		}
		view.Content = strings.Join(append(lines, b.footer()), "\n")
	}
	return view
}

// share returns how many lines each pane gets below its title. Each line in turn goes to the pane
// that has the fewest for its weight, and can use another. The last pane takes what none can use.
func (b *board) share(panes []*pane) []int {
	const forRows, forQuotes, forOthers = 8.0, 4.0, 1.0
	rooms, quotes := make([]int, len(panes)), make([]int, len(panes))
	for i, p := range panes {
		quotes[i] = len(p.overflowing(b.width))
	}
	for range b.height - footerLines - len(panes) {
		next, best := len(panes)-1, 0.0
		for i, p := range panes {
			weight := forOthers
			switch rows := max(1, len(p.rows)); {
			case rooms[i] >= rows+quotes[i]:
				weight = 0
			case rooms[i] >= rows:
				weight = forQuotes
			case p.important || p == b.focus:
				weight = forRows
			}
			if claim := weight / (float64(rooms[i]) + 0.5); claim > best {
				next, best = i, claim
			}
		}
		rooms[next]++
	}
	return rooms
}

func (b *board) footer() string {
	notice := fit(b.lastAction.text, b.width)
	switch {
	case b.lastAction.err != nil:
		notice = failed.Render(fit(b.lastAction.err.Error(), b.width))
	case b.stale != nil:
		notice = failed.Render(fit("out of date: "+b.stale.Error(), b.width))
	case b.draft.exists():
		notice = faint.Render(fit(cmp.Or(b.draft.hint, "enter sends")+", esc gives up", b.width))
	}
	if !b.draft.exists() {
		return notice + "\n" + faint.Render(fit(b.help(), b.width))
	}
	prompt := ansi.Truncate(envelope.Person.Line(b.draft.prompt), b.width/3, "…") + ": "
	b.writer.SetWidth(b.width - ansi.StringWidth(prompt) - 2)
	return notice + "\n" + ansi.Truncate(bold.Render(prompt)+b.writer.View(), b.width, "")
}

// framed returns a row's message or task, escaped, with a session's words behind the marker.
func (r row) framed() string {
	if r.task.ID != 0 {
		return tasktext.Header(r.task, envelope.Person, time.Now()) + tasktext.Body(r.task, envelope.Person)
	}
	m := r.message
	header := envelope.Person.Line(m.Headline()+", sent "+m.SentAt.Local().Format(time.DateTime)) + "\n"
	if m.Spawn != "" && m.State == envelope.Held { // It says what approving would grant.
		header += envelope.Person.Line(m.Waiting) + "\n"
	}
	return header + envelope.Person.Quote(m.Text)
}

// layOutReader wraps what is opened. Each piece of a quoted line keeps the marker, so that none can pose as relay's.
func (b *board) layOutReader() {
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(b.opened.framed(), "\t", "    ")) {
		margin := ""
		text, quoted := strings.CutPrefix(strings.TrimSuffix(line, "\n"), envelope.Marker)
		if quoted {
			margin = envelope.Marker
		}
		for part := range strings.SplitSeq(ansi.Wrap(text, max(1, b.width-len(margin)), ""), "\n") {
			lines = append(lines, margin+part)
		}
	}
	b.reader.SetWidth(b.width)
	b.reader.SetHeight(b.height - footerLines)
	b.reader.SetContentLines(lines)
}
