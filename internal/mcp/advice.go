package mcp

import (
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// hintFor returns an error's hint for a model, which has tools where a shell has commands.
func hintFor(e *protocol.Error) string {
	switch e.Advice {
	case advice.JoinOrWait:
		return `add to it with if_pending "append", swap it with "replace", or carry on until it has been read`
	case advice.WaitLonger:
		return `send it later, or with if_pending "append"`
	case advice.StopChain:
		return `do not retry. If the work needs to go on, say so to "user". An answer, and a question back to an agent that has asked you, still pass`
	case advice.StopRounds:
		return `do not retry. If the work needs more rounds, say why to "user"`
	case advice.ReadInstead:
		return "if you have not seen that message, call relay_read"
	case advice.AwaitApproval:
		return "it comes as a message if the user approves; carry on, or end your turn"
	case advice.AwaitPrompt:
		return `do not retry. You may still ask "user" one question, and their answer refills the allowance`
	case advice.ReadFirst:
		return "call relay_read and answer it first"
	case advice.ListSessions, advice.JoinWorktree, advice.CheckRemoteLog:
		return "relay_sessions lists who is there"
	default:
	}
	// The rest are errors from outside the broker's rules, or need the user.
	switch e.Code {
	case protocol.TooLarge:
		return "say less, or write the text to a file and send its path"
	case protocol.UnknownTask:
		return `relay_tasks with action "list" shows the ids`
	case protocol.Unreachable, protocol.VersionMismatch, protocol.Storage, protocol.Limit:
		return "tell your user: " + e.Hint
	default:
		return e.Hint
	}
}
