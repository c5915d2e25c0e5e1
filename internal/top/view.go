package top

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/relay/relay/envelope"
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
	case b.opened.ID != 0:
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
	case b.draft.to != "":
		notice = faint.Render(fit("enter sends, esc gives up", b.width))
	}
	if b.draft.to == "" {
		return notice + "\n" + faint.Render(fit(b.help(), b.width))
	}
	prompt := "to " + envelope.Person.Line(b.draft.to)
	if b.draft.replyTo != 0 {
		prompt = "reply " + prompt
	}
	prompt = ansi.Truncate(prompt, b.width/3, "…") + ": "
	b.writer.SetWidth(b.width - ansi.StringWidth(prompt) - 2)
	return notice + "\n" + ansi.Truncate(bold.Render(prompt)+b.writer.View(), b.width, "")
}

// layOutReader wraps the opened message, with the marker on every line so that none can pose as relay's.
func (b *board) layOutReader() {
	m := b.opened
	lines := strings.Split(ansi.Wrap(envelope.Person.Line(m.Headline()+", sent "+m.SentAt.Local().Format(time.DateTime)), b.width, ""), "\n")
	if m.Spawn != "" && m.State == envelope.Held { // It says what approving would grant.
		lines = append(lines, strings.Split(ansi.Wrap(envelope.Person.Line(m.Waiting), b.width, ""), "\n")...)
	}
	for line := range strings.SplitSeq(strings.ReplaceAll(m.Text, "\t", "    "), "\n") {
		for part := range strings.SplitSeq(ansi.Wrap(envelope.Person.Line(line), max(1, b.width-len(envelope.Marker)), ""), "\n") {
			lines = append(lines, envelope.Marker+part)
		}
	}
	b.reader.SetWidth(b.width)
	b.reader.SetHeight(b.height - footerLines)
	b.reader.SetContentLines(lines)
}
