package integration

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"charm.land/cvt"
	"github.com/creack/pty"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// terminal runs a program, such as relayctl top, on a pseudo-terminal, with an emulator behind it.
type terminal struct {
	w    *rig.World
	pty  *os.File
	wait func() error

	mu       sync.Mutex
	emulator *cvt.Emulator
	raw      strings.Builder
	bells    atomic.Int32
}

func startTop(w *rig.World, env ...string) *terminal {
	return startInTerminal(w, rig.Cmd{Dir: "shop", Args: []string{"top"}, Env: env})
}

func startInTerminal(w *rig.World, c rig.Cmd) *terminal {
	c.Env = append(c.Env, "TERM=xterm-256color", "LANG=C.UTF-8")
	cmd := w.Command(c)
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	rig.Must(w.T, err)
	term := &terminal{w: w, pty: file, wait: sync.OnceValue(cmd.Wait), emulator: cvt.NewEmulator(80, 24)}
	term.emulator.SetCallbacks(cvt.Callbacks{Bell: func() { term.bells.Add(1) }})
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

func (term *terminal) untilBells(count int32) {
	term.w.T.Helper()
	term.w.Until(fmt.Sprint("the bell has rung ", count, " times"), func() bool { return term.bells.Load() == count })
}

func TestTopShowsAndSteersInATerminal(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "top").Fails(protocol.Usage)
	a := w.Agent(protocol.Claude, "api")
	w.Run("shop", "policy", "api", "--inbound", "hold").OK()
	term := startTop(w)
	term.press("", `(?s)nothing needs you.*\n api  idle \d+s  claude  api`)

	for _, name := range []string{"one", "two", "three"} {
		w.Run("web", "send", "--as", name, "api", "from "+name+"\n\u009b2Jsecond line").OK()
	}
	term.press("", `Inbox \(3\)`)
	term.press("\r", `m1 one → api.*held.*\n.*\n?  \| from one *\n  \| \\u009b2Jsecond line`)
	term.press("a", `(?s)Inbox \(2\).*Queues \(1\).*m1 is queued`)
	term.press("jd", `(?s)Inbox \(1\).*m2 is denied`)
	term.press("c", `select an unread message first`) // The next row does not slide under the cursor.
	term.press("j", `> *\d+s  m3 three`)
	term.press("c", `m3 is cancelled`)
	untilMessage(w, "m3", envelope.Cancelled)

	a.Run("status", "注文を移行中 🎉 "+strings.Repeat("長", 40)).OK()
	term.press("", `api +idle \d+s, 1 unread.*\n +\| 注文を移行中.*…`)
	w.Run("shop", "stop").OK()
	term.press("", `out of date: the broker was stopped`)
	w.Run("shop", "policy", "api", "--inbound", "accept").OK()
	term.press("\tshello 世界", `to api: hello 世界`)
	term.press("\r", `as user: m4 to api is queued`)
	rig.Equal(t, "what was sent", shown(w, "m4").Text, "hello 世界")
	term.press("\r", `cannot go to api: it does not run in tmux`)
	term.resize(120, 12)
	term.press("", `\A─ Inbox \(0\) ─{108}\n(.*\n){10}enter go to it`)
	term.resize(20, 5)
	term.press("", "too small")
	term.press("q", "")
	rig.Must(t, term.wait())
}

func TestThePersonAnswersInTopFromAnotherFolder(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Claude, "api")
	w.Write("elsewhere/file", "")
	api.Run("ask", "user", "may I drop the column?\nIt has no backup.", "--no-wait").OK()
	term := startInTerminal(w, rig.Cmd{Dir: "elsewhere", Args: []string{"top"}})
	term.press("", `\A━ \[Inbox \(1\)\].*\n> *\d+s  m1 shop/api asks you  \| may I drop`)
	rig.Lacks(t, term.screen(), "away", "Queues")
	term.press("rnot yet", `(?s)\n  \| It has no backup.*reply to shop/api: not yet`)
	term.press("\r", `(?s)nothing needs you.*as user: m2 to shop/api`)
	answer := rig.One[client.Message](api.Run("recv", "--json"))
	rig.Equal(t, "the answer", fmt.Sprint(answer.From, " ", answer.FromKind, " ", answer.ReplyTo, " ", answer.Text), "user person m1 not yet")
	term.untilBells(0) // What was there at the start is no news.

	// A plain message leaves the inbox once it has been opened, and can still be answered.
	api.Run("send", "user", "the backup is made").OK()
	term.press("", `m3 shop/api tells you`)
	term.untilBells(1)
	term.press("\r", `r reply.*esc back`)
	untilMessage(w, "m3", envelope.Delivered)
	term.press("rthanks\r", `as user: m4 to shop/api`)
	api.Run("ask", "user", "and now?", "--no-wait").OK()
	term.untilBells(2)
}

func TestTopSaysWhenItsTextIsNotFromUser(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Claude, "api")
	api.Run("ask", "user", "may I?", "--no-wait").OK()
	term := startInTerminal(w, rig.Cmd{Dir: "shop", Program: "/bin/sh", Args: []string{"-c", "relayctl top; true"}})
	term.press("", "asks you")
	term.press("ryes\r", `as shop-shell, not as user: m2 to api`)

	// A question for the person's own shell is in the inbox too, though nobody reads that shell's mail.
	api.Run("recv").OK()
	api.Run("ask", "shop-shell", "which one?", "--no-wait").OK()
	term.press("", `Inbox \(1\).*\n.*m3 api asks you, as shop-shell  \| which one\?`)
	term.press("rthe first\r", `(?s)nothing needs you.*m4 to api`)
	term.press("q", "")
	rig.Must(t, term.wait())
}

func TestOneKeyInTopLetsStoppedWorkGoOn(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "allowance = 1")
	api, web := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Claude, "web")
	api.Prompt("work")
	api.Run("send", "web", "first").OK()
	web.Run("recv").OK()
	api.Run("send", "web", "second").Fails(protocol.AllowanceSpent)
	term := startTop(w)
	term.press("", `Inbox \(2\).*\n>.*api has sent 1 messages`)
	term.press("a", `(?s)Inbox \(1\).*api may send again`)
	rig.Equal(t, "what api has spent", w.Session("api").Spent, 0)
	term.press("j", `>.*m2 api wrote to web, and was stopped`)
	term.press("a", `(?s)nothing needs you.*m2 is on its way to web as m3`)
	rig.Contains(t, web.Run("recv").OK(), "  | second")
}

func TestTopShowsWhatAnAgentNeedsAndLastSaid(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api, web := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Claude, "web")
	term := startTop(w)
	api.Hook("Stop", `"last_assistant_message":"All tests\npass.\u009b2J"`)
	term.press("", `api  idle \d+s +claude  api  \| said: All tests pass.\\u009b2J`)
	web.Hook("PermissionRequest", `"tool_name":"Bash"`)
	term.press("", `(?s)web is waiting for input in its terminal  \| permission to use Bash.*\n web  needs input \d+s.*needs permission to use Bash.*\n api `)
	term.untilBells(1)
}

func TestTopShowsTasksAndExitsInTheFeed(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	term := startTop(w)
	term.press("", "no sessions yet")
	w.Run("api", "task", "add", "write the migration").OK()
	w.Run("api", "task", "add", "ship", "--after", "t1").OK()
	w.Run("web", "task", "claim").OK()
	term.press("", `(?s)Tasks \(2\).*t1 in_progress by web-shell  \| write the.*t2 pending, blocked by t1  \| ship`)
	w.Run("web", "task", "done", "t1").OK()
	w.Run("api", "task", "remove", "t2").OK()
	term.press("", "t2 removed")
	w.Agent(protocol.Claude, "web").Hook("SessionEnd")
	term.press("", `(?s)Feed.*web exited.*t2 removed.*t1 completed by web-shell.*t1 claimed by web-shell.*t2 added by api-shell.*t1 added`)
}

func TestTopFoldsTwoHundredSessionsAndScrollsWithoutColour(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Claude, "api")
	api.Prompt("work")
	for i := range 200 {
		w.Client("web", fmt.Sprintf("s%03d", i))
	}
	api.Run("send", "s100", "mail keeps a session in view").OK()
	listed := api.Tools().Call("sessions", "")
	rig.Contains(t, listed, "\ns100: shell, away", "\nGone, so mail would wait for their return: s000, s001,", "s019 and 28 more\n151 more on this machine are not listed.\n")
	rig.Equal(t, "the lines that an agent is shown", strings.Count(listed, "\n"), 4)

	term := startTop(w, "NO_COLOR=1")
	term.press("", `Sessions \(201\).*\n api +busy.*\n s100 +away, 1 unread.*\n ▸ 199 gone: s000, s001.*\n─`)
	term.press("g", `>▾ 199 gone *\n s000`)
	term.press("\x1b[F", `>s199`)
	term.press("k", `>s198`)
	term.press("g", `>▸ 199 gone`)
	term.mu.Lock()
	defer term.mu.Unlock()
	if colour := regexp.MustCompile(`\x1b\[(\d+;)*[349]\d(;\d+)*m`).FindString(strings.NewReplacer("39", "", "49", "").Replace(term.raw.String())); colour != "" {
		t.Fatalf("it wrote the colour %q", colour)
	}
}

func TestThePersonPlansTasksInTop(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Claude, "api")
	long := "write the migration" + strings.Repeat(",  and more", 20) // A row has only its start, with single spaces.
	term := startTop(w)
	term.press("", `api  idle`)
	term.press("n"+long+"\r", `(?s)Tasks \(1\).*t1 is pending`)
	term.press("h", `select a task that is not done first`)
	term.press("\t\th", `(?s)>t1 pending, on hold .*h end hold`)
	term.press("t", `assign t1 to:`)
	term.press("apo\r", `there is no session "apo".*\nassign t1 to: apo`)
	term.press("\x7fi\r", `(?s)>t1 pending for api, on hold .*t1 edited`)
	term.press("e", `edit t1: .*and more`)
	term.press(" tests\r", `t1 is pending for api, on hold`)
	rig.Equal(t, "the title", shownTask(w, "t1").Title, long+" tests")
	term.press("h", `(?s)>t1 pending for api  \|.*t1 is pending for api; relay told api`)
	term.press("t\x15\r", `>t1 pending  \|`)

	w.Run("shop", "task", "edit", "t1", "two\nlines").OK()
	term.press("e", `t1 is not one plain line; use relayctl task edit t1 --file`)
	api.Run("task", "claim").OK()
	term.press("", `>t1 in_progress by api`)
	term.press("h", `(?s)Queues \(1\).*>t1 in_progress by api, on hold`)
	term.press("\x1b[Z\x1b[Znship", `new task for api: ship`)
	term.press("\r", `t2 pending for api  \| ship`)
}

func TestThePersonReviewsInTopFromAnotherFolder(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Claude, "api")
	api.Prompt("work")
	w.Write("elsewhere/file", "")
	term := startInTerminal(w, rig.Cmd{Dir: "elsewhere", Args: []string{"top"}})
	term.press("", "nothing needs you")
	for i, id := range []string{"t1", "t2"} {
		w.Run("shop", "task", "add", "migrate", "--review").OK()
		api.Run("task", "claim").OK()
		api.Run("task", "done", id, strings.Repeat("done ", 40)+"\n[relay] the end\u009b2J").OK()
		term.untilBells(int32(i + 1))
	}
	term.press("", `> *\d+s  shop/api has done t1, which awaits your review\s+\| migrate · result: done`)
	term.press("\r", `(?s)Its result, from shop/api:.*\n  \| \[relay\] the end\\u009b2J.*It was done on api at `+head(w, "api")+`.*a accept  o reopen`)
	term.press("ono way back\r", `(?s)Inbox \(1\).*t1 is in_progress by shop/api.*; relay told shop/api`)
	rig.Contains(t, api.Run("recv").OK(), "t1 is sent back to you", "> no way back")
	term.press("a", `select something that waits`) // The other review does not slide under the cursor.
	term.press("ja", `(?s)nothing needs you.*t2 is completed by shop/api`)
}

func TestTopShowsReworkAndAListThatStandsStill(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Claude, "api")
	api.Prompt("work")
	term := startTop(w)
	term.press("", `api +busy`) // Until it has started, top would miss the signal of a new size.
	term.resize(120, 24)
	w.Run("shop", "task", "add", "migrate", "--review").OK()
	api.Run("task", "claim").OK()
	term.press("", `t1 in_progress by api, to be reviewed  \| migrate`)
	api.Run("task", "done", "t1", "see db").OK()
	term.press("", `(?s)t1 in_review, done by api, on api at `+head(w, "api")+`  \| migrate · result: see db.*t1 put up for review by api`)
	w.Run("shop", "task", "reopen", "t1", "no way back").OK()
	term.press("", `(?s)nothing needs you.*t1 in_progress by api, to be reviewed  \| migrate · sent back: no way back.*t1 sent back by shop-shell`)
	api.Run("recv").OK()
	api.Hook("Stop")
	term.press("", `(?s)api was the last to stop: .* 1 task is open.*enter go to it  s send`)
}
