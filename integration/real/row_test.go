//go:build agents

package real

import (
	"strconv"
	"strings"

	"github.com/relay/relay/protocol"
)

// hosts has a row for each host, by the name of its program. Each file host_NAME_test.go adds its own.
var hosts = map[protocol.Host]*host{}

// host is what the tests must know of one agent program.
type host struct {
	// prepare writes the settings and sets the variables of a user who has used the host before.
	// The scripted model is at url, to which the API's own path is added, as in url+"/v1/chat/completions".
	prepare func(s *stage, url string)
	// allowRelayctl changes those settings for the suite, before install. The host must then run cd and
	// relayctl in its shell and start a subagent unasked, but still ask about touch. Optional.
	allowRelayctl func(*stage)
	// unpacks is set for a program that copies itself into the home at its first start.
	unpacks *unpacking

	// beforeFolder is a pattern, with no group, for what comes just before the working folder's path in a request.
	beforeFolder string
	// aside recognises a request of the host's own that offers tools as a conversation's does. Optional.
	aside func(request) bool
	// quotesResults recognises a request of the host's own that offers no tools, and quotes tool results in the user's role. Optional.
	quotesResults func(request) bool
	tools         tools

	// args are given to the program whenever it is opened in a terminal.
	args []string
	// size is that of its terminal, for a host that is slow to draw a large one. Optional.
	size size
	// dialogs answers what the host asks before it takes a prompt. Optional.
	dialogs func(*terminal)
	// invitation is what the terminal shows once it takes a prompt.
	invitation string
	// working is what the terminal shows during a turn, for a host that still queues a command after the turn's last hook. Optional.
	working string
	// menu has what the menu of commands shows once it has caught up with a typed command.
	// It is for a host in which Enter soon after a paste picks from that menu. These commands are typed instead.
	menu map[string]string

	// needsPrompt is why a conversation has no address before its first prompt, if it has none.
	needsPrompt string
	// noWake is why the host cannot be woken, if it cannot. It must then read on its next turn.
	noWake string
	// noLineForFailure is why the person is shown no line for a send that fails, if they are not.
	noLineForFailure string

	// needs is what relay says that the agent needs, while the host asks whether it may run "touch /world/file".
	// asking is what its screen shows meanwhile. Enter must grant it.
	needs, asking string
	// ask is a step that makes the host ask that, if running the command does not.
	ask *step
	// enterPlan turns on plan mode in an idle terminal, and inPlan reports whether it is on.
	// A host that tells its model of the mode should look at the conversation as well as the screen.
	enterPlan func(*terminal)
	inPlan    func(*terminal) bool
	// newConversation leaves the conversation for a new one. See clearsWith.
	newConversation func(*terminal)
	// subagentEnds has the steps with which a subagent ends, if words do not end it.
	subagentEnds []step
	// exit is the line that ends the program.
	exit string
	// exitsOneConversation is set if that line goes back to an older conversation, for as long as one is open.
	exitsOneConversation bool
	// oneShots are shell commands that each make a one-shot run. The prompt is in $P, and the result goes to /tmp/result.
	oneShots []string

	// ownCases run in the suite's terminal too, which spares starting the program again.
	ownCases []suiteCase
	// cannot has each case of the suite that the host cannot have, with the reason.
	cannot map[caseName]string
}

// tools has the names by which a host offers tools to its model.
type tools struct {
	// relay comes before the name of each of relay's tools, as mcp__relay__ does in mcp__relay__relay_read.
	relay                  string
	shell, write, subagent tool
}

// A tool's args are a JSON object, in which $TEXT stands for the command, path or prompt as
// a JSON string, and $BACKGROUND for whether a subagent's parent goes on meanwhile.
type tool struct{ name, args string }

// word returns the name and the arguments with which the host's model takes a step.
func (t tools) word(s step) (name, args string) {
	if own, ok := map[string]tool{shellTool: t.shell, writeTool: t.write, subagentTool: t.subagent}[s.tool]; ok {
		return own.name, strings.NewReplacer("$TEXT", string(s.args), "$BACKGROUND", strconv.FormatBool(s.background)).Replace(own.args)
	}
	if strings.HasPrefix(s.tool, "relay_") {
		return t.relay + s.tool, string(s.args)
	}
	return s.tool, string(s.args)
}

// clearsWith is the newConversation of a host in which a command begins one, and takes the old one off the screen.
func clearsWith(command string) func(*terminal) {
	return func(t *terminal) {
		t.T.Helper()
		t.enter(command, "the screen is clear", func() bool { return !t.shows(oldPrompt) })
	}
}

// showing is the inPlan of a host whose screen has a text in plan mode alone.
func showing(text string) func(*terminal) bool {
	return func(t *terminal) bool { return t.shows(text) }
}

// planCommand is the enterPlan of a host in which /plan turns it on, after which the screen has a text.
func planCommand(text string) func(*terminal) {
	return func(t *terminal) {
		t.T.Helper()
		t.enter("/plan", "it shows "+text, func() bool { return t.shows(text) })
	}
}
