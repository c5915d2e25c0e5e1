//go:build agents

package real

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// terminal is a tmux pane with an agent in it, at which a test plays the user.
type terminal struct {
	*stage
	folder, pane string
	// commands is the menu of its host's row.
	commands map[string]string
}

type size struct{ columns, lines int }

// tmux speaks to the default server, which in an empty /tmp is the test's own.
func (s *stage) tmux(args ...string) rig.Result {
	s.T.Helper()
	return s.Exec(rig.Cmd{Program: "tmux", Args: args})
}

// launch starts a program in a new terminal.
func (s *stage) launch(folder string, command ...string) *terminal {
	s.T.Helper()
	window := size{160, 50}
	if h := hosts[protocol.Host(command[0])]; h != nil {
		window = cmp.Or(h.size, window)
	}
	pane := s.tmux(append([]string{
		"new-session", "-d", "-x", strconv.Itoa(window.columns), "-y", strconv.Itoa(window.lines),
		"-P", "-F", "#{pane_id}", "-c", s.Path(folder), "env",
	}, command...)...).OK()
	term := &terminal{stage: s, folder: folder, pane: strings.TrimSpace(pane)}
	s.terminals = append(s.terminals, term)
	return term
}

// open starts an agent, and waits until it takes a prompt and relay knows of it.
func (s *stage) open(name protocol.Host, folder string, args ...string) *terminal {
	s.T.Helper()
	defer func(usual time.Duration) { s.patience = usual }(s.patience)
	s.patience = rig.Patience // Starting is what a loaded machine slows most.
	h := hosts[name]
	term := s.launch(folder, slices.Concat([]string{string(name)}, h.args, args)...)
	term.commands = h.menu
	if h.dialogs != nil {
		h.dialogs(term)
	}
	term.untilShown(h.invitation)
	if h.needsPrompt != "" {
		term.prompt(fmt.Sprint("hello from terminal ", len(s.terminals)))
	}
	s.untilState(folder, protocol.Idle)
	return term
}

func (t *terminal) process() identity.Process {
	t.T.Helper()
	pid, _ := strconv.Atoi(strings.TrimSpace(t.tmux("display-message", "-p", "-t", t.pane, "#{pane_pid}").OK()))
	process, running := identity.Running(pid)
	rig.Equal(t.T, "the agent runs", running, true)
	return process
}

func (t *terminal) screen() string {
	return blanks.ReplaceAllString(t.tmux("capture-pane", "-p", "-t", t.pane).Out, "\n")
}

// blanks matches empty lines, and those of Codex's logo.
var blanks = regexp.MustCompile(`\n[\s\x{2800}-\x{28ff}]*\n`)

func (t *terminal) shows(text string) bool { return strings.Contains(t.screen(), text) }

// hasShown looks at what has scrolled off the screen too.
func (t *terminal) hasShown(text string) bool {
	return strings.Contains(t.tmux("capture-pane", "-p", "-S", "-", "-t", t.pane).Out, text)
}

func (t *terminal) untilShown(text string) {
	t.T.Helper()
	t.until(t.folder+" shows "+text, func() bool { return t.shows(text) })
}

// press presses a key until it has an effect. The hosts ignore keys for a moment
// after a paste, and after they open a menu.
func (t *terminal) press(key func() string, effect string, holds func() bool) {
	t.T.Helper()
	var pressed time.Time
	t.until(effect, func() bool {
		if holds() {
			return true
		}
		if time.Since(pressed) > 500*time.Millisecond {
			t.tmux("send-keys", "-t", t.pane, key()).OK()
			pressed = time.Now()
		}
		return false
	})
}

func key(name string) func() string { return func() string { return name } }

// enter types a line, and Enter until that has an effect.
func (t *terminal) enter(line, effect string, holds func() bool) {
	t.T.Helper()
	t.write(line)
	t.press(key("Enter"), effect, holds)
}

// enterOnce is enter for a command that a second Enter would run again, perhaps much later.
func (t *terminal) enterOnce(line, effect string, holds func() bool) {
	t.T.Helper()
	t.write(line)
	t.tmux("send-keys", "-t", t.pane, "Enter").OK()
	t.until(effect, holds)
}

// write puts a line into the input box, and waits until the host has caught up with it.
func (t *terminal) write(line string) {
	t.T.Helper()
	if entry, ok := t.commands[line]; ok {
		t.tmux("send-keys", "-l", "-t", t.pane, line).OK()
		t.untilShown(entry)
	} else {
		t.tmux("set-buffer", line, ";", "paste-buffer", "-p", "-t", t.pane).OK()
	}
	t.untilShown(line)
}

// prompt enters a prompt that the session has not had before, and waits until the model has it.
func (t *terminal) prompt(line string) {
	t.T.Helper()
	t.enter(line, "the model has the prompt", func() bool { return t.model.told(t.folder, line, fromUser) != nil })
}

// choose picks a line in a menu.
func (t *terminal) choose(label string) {
	t.T.Helper()
	t.untilShown(label)
	selected := regexp.MustCompile(`[›❯] (\d\. )?` + regexp.QuoteMeta(label))
	t.press(func() string {
		if selected.MatchString(t.screen()) {
			return "Enter"
		}
		return "Down"
	}, "the menu is closed", func() bool { return !t.shows(label) })
}
