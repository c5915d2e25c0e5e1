package integration

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// terminal runs relayctl top on a pseudo-terminal, with an emulator behind it.
type terminal struct {
	w    *rig.World
	pty  *os.File
	wait func() error

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      strings.Builder
}

func startTop(w *rig.World, env ...string) *terminal {
	cmd := w.Command(rig.Cmd{Dir: "shop", Args: []string{"top"}, Env: append(env, "TERM=xterm-256color", "LANG=C.UTF-8")})
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	rig.Must(w.T, err)
	term := &terminal{w: w, pty: file, wait: sync.OnceValue(cmd.Wait), emulator: vt.NewEmulator(80, 24)}
	go func() { _, _ = io.Copy(file, term.emulator) }()
	go func() { _, _ = io.Copy(term, file) }()
	w.T.Cleanup(func() {
		if w.T.Failed() {
			w.T.Log("\n" + term.screen())
		}
		_, _, _ = cmd.Process.Kill(), term.wait(), file.Close()
	})
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.raw.Write(p)
	return term.emulator.Write(p)
}

func (term *terminal) screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.emulator.String()
}

// press types keys, and waits until the screen matches.
func (term *terminal) press(keys, pattern string) {
	term.w.T.Helper()
	_, err := term.pty.WriteString(keys)
	rig.Must(term.w.T, err)
	wanted := regexp.MustCompile(pattern)
	term.w.Until("the screen shows "+pattern, func() bool { return wanted.MatchString(term.screen()) })
}

func (term *terminal) resize(width, height int) {
	term.mu.Lock()
	term.emulator.Resize(width, height)
	term.mu.Unlock()
	rig.Must(term.w.T, pty.Setsize(term.pty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

func TestTopShowsAndSteersInATerminal(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "top").Fails(protocol.Usage)
	a := w.Agent(protocol.Claude, "api")
	w.Run("shop", "policy", "api", "--inbound", "hold").OK()
	term := startTop(w)
	term.press("", `(?s)IDLE \(1\).*> api`)
	a.Hook("Notification", `"notification_type":"permission_prompt"`)
	a.Run("status", "注文を移行中 🎉 "+strings.Repeat("長", 40)).OK()
	term.press("", `(?s)NEEDS INPUT \(1\).*注文を移行中.*… ?│`)

	for _, name := range []string{"one", "two", "three"} {
		w.Run("web", "send", "--as", name, "api", "from "+name+"\n\u009b2Jsecond line").OK()
	}
	term.press("", `Queues \(3\)`)
	term.press("\t\r", `m1 one → api.*held.*\n.*\n?  \| from one *\n  \| \\u009b2Jsecond line`)
	term.press("a", `m1 is queued`)
	term.press("", `api \[1 unread\]`)
	term.press("jd", `m2 is denied`)
	term.press("", `Queues \(2\)`)
	term.press("c", `select a message first`) // The next row does not slide under the cursor.
	term.press("j", `>m3 three`)
	term.press("c", `m3 is cancelled`)
	untilMessage(w, "m3", envelope.Cancelled)

	w.Run("shop", "stop").OK()
	term.press("", `out of date: the broker was stopped`)
	w.Run("shop", "policy", "api", "--inbound", "accept").OK()
	term.press("kshello 世界", `to api: hello 世界`)
	term.press("\r", `m4 to api is queued`)
	rig.Equal(t, "what was sent", shown(w, "m4").Text, "hello 世界")
	term.resize(120, 12)
	term.press("", `(?m)\A.{45}│━ \[Queues \(2\)\].{58,}\n(.*\n){10}tab pane`)
	term.resize(20, 5)
	term.press("", "too small")
	term.press("q", "")
	rig.Must(t, term.wait())
}

func TestTopShowsTheTaskList(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	term := startTop(w)
	term.press("", "no sessions yet")
	w.Run("api", "task", "add", "write the migration").OK()
	w.Run("api", "task", "add", "ship", "--after", "t1").OK()
	w.Run("web", "task", "claim").OK()
	term.press("", `(?s)Tasks \(2\).*t1 in_progress by web-shell: write the.*t2 pending, blocked by t1: ship`)
}

func TestTopScrollsThroughTwoHundredSessionsWithoutColour(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Agent(protocol.Claude, "api").Prompt("work")
	for i := range 200 {
		w.Client("web", fmt.Sprintf("s%03d", i))
	}
	term := startTop(w, "NO_COLOR=1")
	term.press("", `(?s)Sessions \(201\).*BUSY \(1\).*OFFLINE \(200\)`)
	term.press("\x1b[F", `> s199`)
	term.press("k", `> s198`)
	term.mu.Lock()
	defer term.mu.Unlock()
	if colour := regexp.MustCompile(`\x1b\[(\d+;)*[349]\d(;\d+)*m`).FindString(strings.NewReplacer("39", "", "49", "").Replace(term.raw.String())); colour != "" {
		t.Fatalf("it wrote the colour %q", colour)
	}
}
