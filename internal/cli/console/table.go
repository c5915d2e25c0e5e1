package console

import (
	"os"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"golang.org/x/term"
)

// List prints items as lines of JSON or as a table. On a terminal, an empty
// list prints the text none instead.
func List[T any](con *Console, items []T, none string, header []string, row func(T) []string) error {
	if con.JSON {
		return EmitAll(con, items, nil)
	}
	if len(items) == 0 && IsTerminal(con.Out) {
		return con.Print(none + "\n")
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return con.Print(con.table(header, rows))
}

// table returns rows aligned under a header on a terminal, and in a pipe as
// bare tab-separated lines. Every cell is escaped.
func (con *Console) table(header []string, rows [][]string) string {
	audience := con.Client.Audience()
	for _, row := range rows {
		for i := range row {
			row[i] = audience.Line(row[i])
		}
	}
	var b strings.Builder
	if !IsTerminal(con.Out) {
		for _, row := range rows {
			b.WriteString(strings.Join(row, "\t") + "\n")
		}
		return b.String()
	}
	rows = append([][]string{header}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], displaywidth.String(cell))
		}
	}
	width := con.width()
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-displaywidth.String(cell)+2))
		}
		// Only the last column, which is free text, is cut to fit.
		fixed := displaywidth.String(line.String()) - widths[len(widths)-1]
		text := displaywidth.TruncateString(strings.TrimRight(line.String(), " "), max(width, fixed+20), "…")
		if n == 0 && os.Getenv("NO_COLOR") == "" {
			text = "\x1b[1m" + text + "\x1b[m" // Bold. A styling library would cost every command its start-up.
		}
		b.WriteString(text + "\n")
	}
	return b.String()
}

func (con *Console) width() int {
	if file, ok := con.Out.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
}
