// Package hint puts the broker's advice into words for whoever types commands.
// The MCP server has its own words, for a model that has tools instead.
package hint

import (
	"strings"

	"github.com/relay/relay/protocol"
)

// Fill returns e with its advice as its hint, if it has any.
func Fill(e *protocol.Error) *protocol.Error {
	if e.Advice == "" {
		return e
	}
	filled := *e
	filled.Hint = strings.NewReplacer("{id}", e.ID.String(), "{logged}", e.Logged.String(), "{session}", e.Session).Replace(words[e.Advice])
	if e.Kept {
		filled.Hint += "; the text is kept, and the owner can let it through: relayctl approve " + e.Logged.String()
	}
	return &filled
}

const manyRounds = "; for work over many rounds, begin with ask, since answers and questions back add no hops"

var words = map[protocol.Advice]string{
	protocol.ListSessions:    "relayctl sessions lists who is there",
	protocol.JoinWorktree:    "start an agent there, or run this in that worktree: relayctl join",
	protocol.NameScript:      "relayctl sessions lists the others; a second script in one worktree needs a name of its own (--as NAME)",
	protocol.GiveName:        "change to a folder that exists, or give a name with --as",
	protocol.DropName:        "leave out --as",
	protocol.AvoidAgentsName: "choose another name; to see that agent's mail, run: relayctl queues {session}",
	protocol.FreeName:        "choose another name, or run: relayctl forget {session}",
	protocol.ForgetSessions:  "remove some with relayctl forget NAME, or raise the setting",
	protocol.WidenReach:      "the owner can change it: relayctl policy {session} --reach all",
	protocol.AcceptInbound:   "the owner can change it: relayctl policy {session} --inbound accept",

	protocol.JoinOrWait:  "add to it with relayctl post, use --if-pending wait or replace, or run: relayctl cancel {id}",
	protocol.WaitForSlot: "{id} stays as it is; send this with --if-pending wait",
	protocol.WaitLonger:  "wait longer, or use --if-pending append",
	protocol.StillQueued: "it stays queued; relayctl cancel {id} withdraws it",
	protocol.ReadFirst:   "read your messages and answer them first",
	protocol.ReadAsShell: "a shell reads with relayctl recv",
	protocol.ListQueues:  "relayctl queues shows what is unread or held",
	protocol.ClearQueues: "relayctl queues lists them: read or cancel some, or raise the setting",

	protocol.StopChain:   "stop here and report to your user" + manyRounds,
	protocol.StartChain:  "pass --new-chain if this is a fresh start" + manyRounds,
	protocol.KeepChain:   "leave out --new-chain; a prompt from your user starts one",
	protocol.StopRounds:  "stop here, or ask your user: relayctl ask user",
	protocol.AwaitPrompt: "stop here and report to your user, whose next prompt refills the allowance (so does: relayctl resume {session})",

	protocol.ReadInstead:   "relayctl recv shows it",
	protocol.AwaitApproval: "the owner can let it through: relayctl approve {logged}",

	protocol.ListTasks:     "relayctl task list shows the ids",
	protocol.WaitForTask:   "relayctl task list shows what is claimed or blocked; --wait waits for one",
	protocol.RemoveTasks:   "remove some with: relayctl task remove ID",
	protocol.RequestStands: "the request stands; relayctl cancel {id} withdraws it",

	protocol.ListSockets:    "relayctl socket lists them",
	protocol.LinkMachine:    "see relayctl link --help",
	protocol.CheckRemoteLog: "relayctl sessions lists who is there, and relayctl log on that machine may say more",
	protocol.RunDoctor:      "run: relayctl doctor",
}
