package top

import (
	"strings"

	tea "charm.land/bubbletea/v2"
)

// A draft is a line that the person writes in the footer.
type draft struct {
	// hint says what Enter does, unless it sends a message.
	prompt, hint, text string
	mayBeEmpty         bool
	// submit makes the request that the text is for.
	submit func(text string) outcome
}

func (d draft) exists() bool { return d.submit != nil }

func (b *board) write(d draft) tea.Cmd {
	b.draft = d
	b.writer.SetValue(d.text)
	b.writer.CursorEnd()
	return b.writer.Focus()
}

// writeAbout opens a row, so that it can be read while the draft is typed.
func (b *board) writeAbout(r row, d draft) tea.Cmd {
	if b.opened.key == r.key {
		return b.write(d)
	}
	return tea.Batch(b.write(d), b.open(r))
}

// typed handles a key while a draft is being written.
func (b *board) typed(msg tea.KeyPressMsg) (cmd tea.Cmd) {
	d := b.draft
	d.text = b.writer.Value()
	switch key := msg.String(); {
	case key == "enter" && strings.TrimSpace(d.text) == "" && !d.mayBeEmpty:
	case key == "enter":
		b.draft, b.opened = draft{}, row{}
		b.writer.Blur()
		cmd = d.finish
	case key == "esc":
		b.draft = draft{}
		b.writer.Blur()
	case key == "up" || key == "down" || key == "pgup" || key == "pgdown":
		b.reader, cmd = b.reader.Update(msg)
	default:
		b.writer, cmd = b.writer.Update(msg)
	}
	return cmd
}

// finish submits a draft. One that is refused comes back, so that its text is not lost.
func (d draft) finish() tea.Msg {
	result := d.submit(d.text)
	if result.err != nil {
		result.draft = d
	}
	return result
}
