// Package hint puts the broker's advice into words for whoever types commands.
// The MCP server has its own words, for a model that has tools instead.
package hint

import (
	"strings"

	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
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

var words = map[advice.Advice]string{
	advice.ListSessions:    "relayctl sessions lists who is there",
	advice.JoinWorktree:    "start an agent there, or run this in that worktree: relayctl join",
	advice.NameScript:      "relayctl sessions lists the others; a second script in one worktree needs a name of its own (--as NAME)",
	advice.GiveName:        "change to a folder that exists, or give a name with --as",
	advice.DropName:        "leave out --as",
	advice.AvoidAgentsName: "choose another name; to see that agent's mail, run: relayctl queues {session}",
	advice.FreeName:        "choose another name, or run: relayctl forget {session}",
	advice.ForgetSessions:  "remove some with relayctl forget NAME, or raise the setting",
	advice.WidenReach:      "the owner can change it: relayctl policy {session} --reach all",
	advice.AcceptInbound:   "the owner can change it: relayctl policy {session} --inbound accept",

	advice.JoinOrWait:  "add to it with relayctl post, use --if-pending wait or replace, or run: relayctl cancel {id}",
	advice.WaitForSlot: "{id} stays as it is; send this with --if-pending wait",
	advice.WaitLonger:  "wait longer, or use --if-pending append",
	advice.StillQueued: "it stays queued; relayctl cancel {id} withdraws it",
	advice.ReadFirst:   "read your messages and answer them first",
	advice.ReadAsShell: "a shell reads with relayctl recv",
	advice.ListQueues:  "relayctl queues shows what is unread or held",
	advice.ClearQueues: "relayctl queues lists them: read or cancel some, or raise the setting",

	advice.StopChain:   "stop here and report to your user" + manyRounds,
	advice.StartChain:  "pass --new-chain if this is a fresh start" + manyRounds,
	advice.KeepChain:   "leave out --new-chain; a prompt from your user starts one",
	advice.StopRounds:  "stop here, or ask your user: relayctl ask user",
	advice.AwaitPrompt: "stop here and report to your user, whose next prompt refills the allowance (so does: relayctl resume {session})",

	advice.ReadInstead:   "relayctl recv shows it",
	advice.AwaitApproval: "the owner can let it through: relayctl approve {logged}",

	advice.ListTasks:     "relayctl task list shows the ids",
	advice.WaitForTask:   "relayctl task list shows what is claimed or blocked; --wait waits for one",
	advice.RemoveTasks:   "remove some with: relayctl task remove ID",
	advice.RequestStands: "the request stands; relayctl cancel {id} withdraws it",

	advice.ListSockets:    "relayctl socket lists them",
	advice.LinkMachine:    "see relayctl link --help",
	advice.CheckRemoteLog: "relayctl sessions lists who is there, and relayctl log on that machine may say more",
	advice.RunDoctor:      "run: relayctl doctor",
}
