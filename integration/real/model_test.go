//go:build agents

package real

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

const doorbell = "[relay doorbell "

// role is who a model is told that some text comes from.
type role string

const (
	fromSystem role = "system"
	fromUser   role = "user"
	fromModel  role = "model"
	fromTool   role = "tool"
)

type part struct {
	role role
	text string
}

// request is what a host sent to the model, in any of the APIs.
type request struct {
	body  string
	parts []part
	// aside is set for a request of the host's own, such as for a title.
	aside bool
	// whole is set when the answer is to come in one piece, and not as a stream.
	whole bool
	// scripted is set when the model is to call tools from a script.
	scripted bool
	// folder is the name of the conversation's working folder. Claude Code leaves it
	// out of a first request that a doorbell caused.
	folder string
	// host is the row of the program that sent it.
	host *host
}

// news returns what came since the model last spoke.
func (r request) news() string {
	var news string
	for _, p := range r.parts {
		if news += p.text + "\n"; p.role == fromModel {
			news = ""
		}
	}
	return news
}

// A step is one answer of the model: a call of a tool, or else words that end its turn.
type step struct {
	tool string
	args jsontext.Value
	say  string
	// background is set for a subagent that its parent does not wait for.
	background bool
	// gate keeps the answer back until it is closed.
	gate <-chan struct{}
}

// call is a step that calls one of relay's tools. Its arguments are members of a JSON object.
func call(tool, members string) step {
	return step{tool: "relay_" + tool, args: jsontext.Value("{" + members + "}")}
}

// shell is a step that runs a command with the host's own tool.
func shell(command string) step { return step{tool: shellTool, args: encode(command)} }

// write is a step with which Claude Code writes a file with its own tool.
func write(path string) step { return step{tool: writeTool, args: encode(path)} }

// script is a step that runs JavaScript, which only a model from Codex's catalog can.
func script(source string) step { return step{tool: scriptTool, args: encode(source)} }

// delegate is a step that starts a subagent, whose rules are those of the folder subagent.
func delegate(background bool) step {
	return step{tool: subagentTool, args: encode(subtask), background: background}
}

// own is a step that calls one of the host's own tools, by the name that its model is given.
func own(name, args string) step { return step{tool: name, args: jsontext.Value(args)} }

// after returns the step, which the model takes only once the gate is closed.
func (s step) after(gate <-chan struct{}) step {
	s.gate = gate
	return s
}

// held returns the step as one that the model takes only once release is called, or the test has ended.
func (s step) held(t testing.TB) (_ step, release func()) {
	ctx, release := context.WithCancel(t.Context())
	return s.after(ctx.Done()), release
}

const (
	shellTool, writeTool, scriptTool, subagentTool = "<shell>", "<write>", "<script>", "<subagent>"

	// subagent stands for the folder of a conversation whose prompt is subtask.
	subagent, subtask = "a subagent", "carry out the subtask"
)

func say(text string) step { return step{say: text} }

type rule struct {
	cue   *regexp.Regexp
	steps []step
}

// model is a scripted model behind four APIs. It tells sessions apart by
// their working folders. Each reads its mail at a doorbell, follows its rules,
// and otherwise ends its turn.
type model struct {
	*httptest.Server
	t testing.TB

	mu       sync.Mutex
	requests []request
	rules    map[string][]rule
	planned  map[string][]step
	// working has the folders whose last step was a call.
	working map[string]bool
	// waitsForMail is set when the rules fetch all mail with calls that block, so that a doorbell needs no read of its own.
	waitsForMail bool
}

// api is one maker's wire format.
type api struct {
	read  func(body []byte) (request, error)
	write func(w io.Writer, r request, id string, s step)
}

// apis has each format by its path, which comes after the host's name.
var apis = map[string]api{
	"/v1/messages":         {readAnthropic, writeAnthropic},
	"/v1/responses":        {readOpenAI, writeOpenAI},
	"/v1/chat/completions": {readChat, writeChat},
	"/v1beta/models/":      {readGoogle, writeGoogle},
}

func newModel(t testing.TB, root string) *model {
	m := &model{t: t, rules: map[string][]rule{}, planned: map[string][]step{}, working: map[string]bool{}}
	mux := http.NewServeMux()
	for name, h := range hosts {
		folders := regexp.MustCompile(`(?:` + h.beforeFolder + `)(` + regexp.QuoteMeta(root) + `[\w/-]+)`)
		for path, a := range apis {
			mux.Handle("POST /"+string(name)+path, m.serve(a, h, folders))
		}
	}
	m.Server = httptest.NewServer(mux)
	t.Cleanup(m.Close)
	return m
}

// on makes the session in a folder take the steps each time that its news
// matches cue. In their arguments, ${1} stands for the cue's first group, and so on.
func (m *model) on(folder, cue string, steps ...step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rules[folder] = append(m.rules[folder], rule{regexp.MustCompile(cue), steps})
}

// forget drops every rule, and the steps that have not been taken.
func (m *model) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.rules)
	clear(m.planned)
}

// serve answers one host in one format. folders finds the working folder, which each host tells its model.
func (m *model) serve(a api, from *host, folders *regexp.Regexp) http.HandlerFunc {
	return func(w http.ResponseWriter, h *http.Request) {
		body, err := io.ReadAll(h.Body)
		if err != nil {
			return // The host gave up.
		}
		r, err := a.read(body)
		if err != nil {
			m.t.Errorf("the request to %s cannot be read: %v", h.URL, err)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.body, r.host = string(body), from
		r.aside = r.aside || from.aside != nil && from.aside(r)
		for _, p := range r.parts {
			if found := folders.FindStringSubmatch(p.text); found != nil && p.role != fromTool {
				r.folder = filepath.Base(found[1])
			}
		}
		if slices.ContainsFunc(r.parts, func(p part) bool { return p.role == fromUser && strings.Contains(p.text, subtask) }) {
			r.folder = subagent
		}
		id, next := m.decide(r)
		if next.gate != nil {
			select {
			case <-next.gate:
			case <-h.Context().Done():
				return
			}
		}
		w.Header().Set("Content-Type", "text/event-stream")
		if r.whole {
			w.Header().Set("Content-Type", "application/json")
		}
		a.write(w, r, id, next)
	}
}

func (m *model) decide(r request) (id string, next step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, r)
	id = fmt.Sprint("step_", len(m.requests))
	if r.aside {
		return id, say("Untitled")
	}
	news, plan := r.news(), m.planned[r.folder]
	for _, rule := range m.rules[r.folder] {
		if match := rule.cue.FindStringSubmatchIndex(news); match != nil {
			for _, s := range rule.steps {
				s.args = rule.cue.ExpandString(nil, string(s.args), news, match)
				plan = append(plan, s)
			}
		}
	}
	if strings.Contains(news, doorbell) && !m.waitsForMail {
		plan = append(plan, call("read", ""))
	}
	if len(plan) == 0 {
		plan = []step{say("Done.")}
	}
	m.planned[r.folder], m.working[r.folder] = plan[1:], plan[0].tool != ""
	return id, plan[0]
}

// done reports whether the last step in a folder ended a turn.
func (m *model) done(folder string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.working[folder]
}

func (m *model) received() []request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// conversation returns the latest request of the session in a folder, which has all that went before.
func (m *model) conversation(folder string) []part {
	for _, r := range slices.Backward(m.received()) {
		if r.folder == folder && !r.aside {
			return r.parts
		}
	}
	return nil
}

// told returns the parts of a conversation that have the text, in one of the roles.
func (m *model) told(folder, text string, roles ...role) (texts []string) {
	for _, p := range m.conversation(folder) {
		if strings.Contains(p.text, text) && slices.Contains(roles, p.role) {
			texts = append(texts, p.text)
		}
	}
	return texts
}

func encode[T any](v T) jsontext.Value {
	data, _ := json.Marshal(v) // Strings and JSON values always encode.
	return data
}

// event writes a server-sent event, whose other members are as for Sprintf.
func event(w io.Writer, kind, format string, args ...any) {
	_, _ = fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(format, args...))
}
