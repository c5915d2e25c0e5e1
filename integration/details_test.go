package integration

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
)

func TestOnlyTheOwnerSeesLastWordsAndNeedsAndNeitherIsStored(t *testing.T) {
	t.Parallel()
	m := linked(t, rig.NewHub(t, 1).Start(), 2)
	far, w := m[0], m[1]
	inContainer := containerSocket(w)
	api, web := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Claude, "web")
	api.Hook("Stop", `"last_assistant_message":"private words `+strings.Repeat("and so on ", 100)+`the end"`)
	api.Hook("Notification", `"notification_type":"idle_prompt"`) // The same state again, without the text.
	web.Hook("PermissionRequest", `"tool_name":"private_tool"`)
	web.Hook("Notification", `"notification_type":"permission_prompt"`)
	rig.Contains(t, w.Session("api").LastWords, "private words", "…")
	rig.Lacks(t, w.Session("api").LastWords, "the end")
	rig.Equal(t, "what web needs", w.Session("web").Needs, "permission to use private_tool")
	rig.Contains(t, w.Run("shop", "inbox").OK(), "\n  | permission to use private_tool\n")

	far.Until("the other machine lists both", func() bool { return far.Session("web@b").State == protocol.NeedsInput })
	for _, list := range []string{
		api.Run("sessions", "--json").OK(),
		api.Tools().Call("sessions", ""),
		w.Exec(inContainer("sessions", "--json")).OK(),
		w.Exec(rig.Cmd{Dir: "shop", Args: []string{"sessions", "--json"}, Env: []string{"GEMINI_CLI=1"}}).OK(),
		far.Run("shop", "sessions", "--json").OK(),
	} {
		rig.Contains(t, list, "needs_input")
		rig.Lacks(t, list, "private", `"pid"`)
	}

	w.Signal(syscall.SIGKILL)
	rig.Must(t, filepath.WalkDir(string(w.Home), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if text := string(content); strings.Contains(text, "private words") || strings.Contains(text, "private_tool") {
			t.Errorf("%s has an agent's text", path)
		}
		return err
	}))
	rig.Equal(t, "the texts after a restart", w.Session("api").LastWords+w.Session("web").Needs, "")
}

func TestTheTimeInAStateRunsFromItsChangeAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Claude, "api")
	api.Hook("Stop", `"last_assistant_message":"done"`)
	idle := w.Session("api").Since
	api.Hook("Notification", `"notification_type":"permission_prompt"`)
	asking := w.Session("api")
	rig.Equal(t, "a later time for a later state", !idle.IsZero() && asking.Since.After(idle), true)
	rig.Equal(t, "what is left of the last state's text", asking.LastWords+asking.Needs, "")

	api.Run("status", "still here").OK()
	api.Hook("Notification", `"notification_type":"permission_prompt"`)
	w.Signal(syscall.SIGKILL)
	rig.Equal(t, "the same time in the list", w.Session("api").Since.Equal(asking.Since), true)
	rig.Equal(t, "the same time in the inbox", rig.One[attention.Item](w.Run("shop", "inbox", "--json")).Since.Equal(asking.Since), true)
}

func TestSessionsHasDetailsOnATerminalAndBareValuesInAPipe(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Client("web", "a-script")
	w.Agent(protocol.Claude, "api").Hook("Stop", `"last_assistant_message":"done"`)
	rig.Equal(t, "a pipe's rows", w.Run("shop", "sessions").OK(), "a-script\tshell\taway\tweb\tweb\t0\t\napi\tagent\tidle\tapi\tapi\t0\t\n")
	term := startInTerminal(w, rig.Cmd{Dir: "shop", Args: []string{"sessions"}})
	wanted := regexp.MustCompile(`\napi +claude +idle \d+s .* said: done *\na-script +shell +away`)
	w.Until("the table is shown", func() bool { return wanted.MatchString(term.screen()) })
}
