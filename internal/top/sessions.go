package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// foldKey is the key of the one row that stands for the sessions that are gone.
const foldKey = " gone"

// rank orders sessions by how much they may need the person, and gives each rank its colour.
func rank(s client.Session) (int, lipgloss.Style) {
	switch {
	case s.Stale || !s.State.Live():
		return 3, faint
	case s.State == protocol.NeedsInput:
		return 0, urgent
	case s.State == protocol.Busy:
		return 1, lipgloss.NewStyle().Foreground(lipgloss.Cyan)
	}
	return 2, lipgloss.NewStyle().Foreground(lipgloss.Green)
}

// sessionRows returns a table of the sessions. Those that are gone come last, as one row unless unfolded.
func sessionRows(sessions []client.Session, unfolded bool, width int) []row {
	client.SortSessions(sessions)
	var present, gone []client.Session
	var names []string
	for _, s := range sessions {
		if s.Gone() {
			gone, names = append(gone, s), append(names, s.Address)
		} else {
			present = append(present, s)
		}
	}
	listed, fold := byRank(present), row{key: foldKey, style: faint, text: fmt.Sprintf("▸ %d gone: %s", len(gone), strings.Join(names, ", "))}
	if unfolded {
		listed, fold.text = append(listed, byRank(gone)...), fmt.Sprintf("▾ %d gone", len(gone))
	}
	rows := table(listed, width)
	if len(gone) == 0 {
		return rows
	}
	return slices.Insert(rows, len(present), fold)
}

// An entry is a session in its place in the list. A nested one is a helper that stands under its parent.
type entry struct {
	client.Session
	nested bool
}

// byRank orders a sorted list by rank. A helper stays under its parent, unless it needs input.
func byRank(sessions []client.Session) (entries []entry) {
	ranks := map[string]int{}
	for _, s := range sessions {
		parent, nested := ranks[s.Parent]
		nested = nested && s.State != protocol.NeedsInput
		ranks[s.Address], _ = rank(s)
		if nested {
			ranks[s.Address], s.Parent = parent, ""
		}
		entries = append(entries, entry{s, nested})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return ranks[a.Address] - ranks[b.Address] })
	return entries
}

// cells returns the name, the state, the host and the branch.
func (e entry) cells() []string {
	name, state := e.Address, strings.ReplaceAll(string(e.State), "_", " ")
	if e.nested {
		name = "└ " + name
	}
	if !e.Since.IsZero() {
		state += " " + envelope.Age(time.Since(e.Since))
	}
	if unread := e.Unread + e.Held; unread > 0 {
		state += fmt.Sprintf(", %d unread", unread)
	}
	return []string{name, state, cmp.Or(string(e.Host), string(e.Kind)), e.Branch}
}

// table aligns the entries' cells. A long name or branch is cut, so that the other columns keep their room.
func table(entries []entry, width int) (rows []row) {
	limits := []int{width / 3, width, width, width / 5}
	widths := make([]int, len(limits))
	for _, e := range entries {
		for i, cell := range e.cells() {
			widths[i] = min(limits[i], max(widths[i], ansi.StringWidth(envelope.Person.Line(cell))))
		}
	}
	for _, e := range entries {
		cells := e.cells()
		for i := range cells {
			cells[i] = fit(cells[i], widths[i])
		}
		_, style := rank(e.Session)
		rows = append(rows, row{key: e.Address, to: e.Address, session: e.Session, text: strings.Join(cells, "  "), quote: e.Detail(), style: style})
	}
	return rows
}
