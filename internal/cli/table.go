package cli

import (
	"os"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"golang.org/x/term"
)

// table returns rows aligned under a header on a terminal, and in a pipe as
// bare tab-separated lines. Every cell is escaped.
func (a *app) table(header []string, rows [][]string) string {
	audience := a.client.Audience()
	for _, row := range rows {
		for i := range row {
			row[i] = audience.Line(row[i])
		}
	}
	var b strings.Builder
	if !isTerminal(a.out) {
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
	width := a.width()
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

func (a *app) width() int {
	if file, ok := a.out.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
}

// list prints items as lines of JSON or as a table. On a terminal, an empty
// list is told in the words none.
func list[T any](a *app, items []T, none string, header []string, row func(T) []string) error {
	if a.json {
		return emitAll(a, items, nil)
	}
	if len(items) == 0 && isTerminal(a.out) {
		return a.print(none + "\n")
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return a.print(a.table(header, rows))
}

func emitAll[T any](a *app, items []T, describe func(T) string) error {
	for _, item := range items {
		if err := emit(a, item, describe); err != nil {
			return err
		}
	}
	return nil
}
