package top

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol/attention"
)

var (
	bold   = lipgloss.NewStyle().Bold(true)
	faint  = lipgloss.NewStyle().Faint(true)
	urgent = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	failed = lipgloss.NewStyle().Foreground(lipgloss.Red)
)

// A row is one entry of a pane. Its texts are not yet escaped.
type row struct {
	// key identifies what the row is about, from one snapshot to the next.
	key string
	// text is relay's own words. quote is a session's, and is drawn behind a marker.
	text, quote string
	style       lipgloss.Style

	// to is where a message written on this row goes. The other fields are set where they apply.
	to      string
	message client.Message
	session client.Session
	task    client.Task
	need    attention.Need
}

// inline returns the row on one line, escaped.
func (r row) inline() (text, quote string) {
	if r.quote != "" {
		quote = envelope.Marker + envelope.Person.Line(r.quote)
	}
	return envelope.Person.Line(r.text), quote
}

// overflows reports whether one line would cut off the row's quote.
func (r row) overflows(width int) bool {
	text, quote := r.inline()
	return quote != "" && 1+ansi.StringWidth(text+quote) > width
}

// lines draws the row. With split, its quote has a line of its own.
func (r row) lines(width int, selected, split bool) []string {
	text, quote := r.inline()
	var below []string
	if split {
		below, quote = []string{faint.Render(fit("   "+quote, width))}, ""
	}
	if selected {
		return append([]string{r.style.Reverse(true).Render(fit(">"+text+quote, width))}, below...)
	}
	text = ansi.Truncate(" "+text, width, "…")
	return append([]string{r.style.Render(text) + faint.Render(fit(quote, width-ansi.StringWidth(text)))}, below...)
}

// fit escapes text, and cuts or pads it to exactly width cells.
func fit(text string, width int) string {
	text = ansi.Truncate(envelope.Person.Line(text), width, "…")
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// A pane is a list whose selection stays on its row as others come and go.
type pane struct {
	// empty is shown when there are no rows. Without it, an empty pane is hidden.
	title, empty string
	// important panes get more of the screen, and use spare lines for quotes that would be cut off.
	important   bool
	rows        []row
	cursor, top int
	// pinned is set once the user has chosen a row. Until then the first is selected.
	pinned bool
	// lost is set when the chosen row has gone. Nothing is selected until the user moves.
	lost bool
}

func (p *pane) selected() row {
	if p.cursor < len(p.rows) && !p.lost {
		return p.rows[p.cursor]
	}
	return row{}
}

func (p *pane) set(title string, rows []row) {
	key := p.selected().key
	p.title, p.rows = title, rows
	switch at := slices.IndexFunc(rows, func(r row) bool { return r.key == key }); {
	case !p.pinned || len(rows) == 0:
		p.cursor, p.lost = 0, false
	case at >= 0:
		p.cursor = at
	case key != "":
		p.lost = true
	}
	p.move(0)
}

func (p *pane) move(by int) { p.cursor = max(0, min(p.cursor+by, len(p.rows)-1)) }

// overflowing returns the rows whose quotes could use a line of their own, the selected one first.
func (p *pane) overflowing(width int) (rows []int) {
	for at, r := range p.rows {
		switch {
		case !p.important || !r.overflows(width):
		case at == p.cursor:
			rows = slices.Insert(rows, 0, at)
		default:
			rows = append(rows, at)
		}
	}
	return rows
}

// lines returns the title and then exactly room lines, of width cells. The focus shows without colour too.
func (p *pane) lines(width, room int, focused bool) []string {
	p.top = max(0, min(p.top, p.cursor, len(p.rows)-room), p.cursor+1-max(room, 1))
	lines := []string{p.heading(width, len(p.rows)-p.top-room, focused)}
	if len(p.rows) == 0 {
		lines = append(lines, faint.Render(fit(" "+p.empty, width)))
	}
	var split []int
	if spare := room - len(p.rows); spare > 0 {
		split = p.overflowing(width)
		split = split[:min(len(split), spare)]
	}
	for at := p.top; at < len(p.rows) && len(lines) <= room; at++ {
		lines = append(lines, p.rows[at].lines(width, at == p.cursor && focused && !p.lost, slices.Contains(split, at))...)
	}
	for len(lines) <= room {
		lines = append(lines, fit("", width))
	}
	return lines[:room+1]
}

func (p *pane) heading(width, below int, focused bool) string {
	rule, title, style := "─", p.title, faint
	if focused {
		rule, title, style = "━", "["+p.title+"]", bold
	}
	if p.top > 0 {
		title += " ↑"
	}
	if below > 0 {
		title += " ↓"
	}
	return style.Render(ansi.Truncate(rule+" "+title+" "+strings.Repeat(rule, width), width, ""))
}
