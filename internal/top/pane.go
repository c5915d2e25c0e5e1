package top

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
)

// A row is one line of a pane.
type row struct {
	// key identifies what the row is about. A row without one cannot be selected.
	key   string
	text  string
	style lipgloss.Style
	// to is where a message written on this row goes, and message what the row shows, if any.
	to      string
	message client.Message
}

// A pane is a list whose selection stays on its row as others come and go.
type pane struct {
	title, empty string
	rows         []row
	cursor, top  int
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
	if at := slices.IndexFunc(rows, func(r row) bool { return r.key == key }); at >= 0 && key != "" && p.pinned {
		p.cursor = at
	} else if !p.pinned {
		p.cursor = 0
	} else if key != "" {
		p.lost = true
	}
	p.move(0)
}

// move goes by some rows, and then on to the nearest that can be selected.
func (p *pane) move(by int) {
	p.cursor = max(0, min(p.cursor+by, len(p.rows)-1))
	steps := []int{1, -1}
	if by < 0 {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		for at := p.cursor; at >= 0 && at < len(p.rows); at += step {
			if p.rows[at].key != "" {
				p.cursor = at
				return
			}
		}
	}
}

var (
	bold  = lipgloss.NewStyle().Bold(true)
	faint = lipgloss.NewStyle().Faint(true)
)

// fit escapes text, and cuts or pads it to exactly width cells.
func fit(text string, width int) string {
	text = ansi.Truncate(envelope.Person.Line(text), width, "…")
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// lines returns exactly height lines of width cells. The focus shows without colour too.
func (p *pane) lines(width, height int, focused bool) []string {
	room := height - 1
	p.top = max(0, min(p.top, p.cursor-1, len(p.rows)-room), p.cursor+2-room)
	p.top = max(0, min(p.top, p.cursor, len(p.rows)-room))
	title, style := "─ "+p.title+" ", faint
	if focused {
		title, style = "━ ["+p.title+"] ", bold
	}
	if p.top+room < len(p.rows) {
		title += "↓ "
	}
	lines := []string{style.Render(ansi.Truncate(title+strings.Repeat(title[:len("─")], width), width, ""))}
	for at := p.top; len(lines) < height; at++ {
		switch {
		case at == 0 && len(p.rows) == 0:
			lines = append(lines, faint.Render(fit(" "+p.empty, width)))
		case at >= len(p.rows):
			lines = append(lines, fit("", width))
		case at == p.cursor && focused && !p.lost:
			lines = append(lines, p.rows[at].style.Reverse(true).Render(fit(">"+p.rows[at].text, width)))
		default:
			lines = append(lines, p.rows[at].style.Render(fit(" "+p.rows[at].text, width)))
		}
	}
	return lines
}
