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
		view.Content = b.reader.View() + "\n" + b.footer("↑↓ scroll  s send  a approve  d deny  c cancel  esc back")
	default:
		view.Content = b.columns() + b.footer("tab pane  ↑↓ select  enter open  s send  a approve  d deny  c cancel  q quit")
	}
	return view
}

// columns puts the first pane on the left, and stacks the others beside it.
func (b *board) columns() string {
	height, narrow, panes := b.height-footerLines, min(b.width*3/8, 48), b.panes()
	left := panes[0].lines(narrow, height, b.focus == 0)
	var right []string
	for i := 1; i < len(panes); i++ {
		right = append(right, panes[i].lines(b.width-narrow-1, (height-len(right))/(len(panes)-i), b.focus == i)...)
	}
	var out strings.Builder
	for i := range height {
		out.WriteString(left[i] + faint.Render("│") + right[i] + "\n")
	}
	return out.String()
}

func (b *board) footer(keys string) string {
	notice := fit(b.lastAction.text, b.width)
	switch {
	case b.lastAction.err != nil:
		notice = failed.Render(fit(b.lastAction.err.Error(), b.width))
	case b.stale != nil:
		notice = failed.Render(fit("out of date: "+b.stale.Error(), b.width))
	case b.to != "":
		notice = faint.Render(fit("enter sends, esc gives up", b.width))
	}
	if b.to == "" {
		return notice + "\n" + faint.Render(fit(keys, b.width))
	}
	prompt := ansi.Truncate("to "+envelope.Person.Line(b.to), b.width/3, "…") + ": "
	b.writer.SetWidth(b.width - ansi.StringWidth(prompt) - 2)
	return notice + "\n" + ansi.Truncate(bold.Render(prompt)+b.writer.View(), b.width, "")
}

// layOutReader wraps the opened message, with the marker on every line so that none can pose as relay's.
func (b *board) layOutReader() {
	m := b.opened
	lines := strings.Split(ansi.Wrap(envelope.Person.Line(m.Headline()+", sent "+m.SentAt.Local().Format(time.DateTime)), b.width, ""), "\n")
	for line := range strings.SplitSeq(strings.ReplaceAll(m.Text, "\t", "    "), "\n") {
		for part := range strings.SplitSeq(ansi.Wrap(envelope.Person.Line(line), max(1, b.width-len(envelope.Marker)), ""), "\n") {
			lines = append(lines, envelope.Marker+part)
		}
	}
	b.reader.SetWidth(b.width)
	b.reader.SetHeight(b.height - footerLines)
	b.reader.SetContentLines(lines)
}
