// Package markers tells, from the environment, which agent's shell a program runs in.
//
// Package client needs that, and must stay light, so it cannot import the hosts' folders.
// Their variables are copied into table.go instead, by: go generate ./internal/hosts/known
package markers

import "os"

// Variables are the names of the environment variables that a host sets for its commands. Any may be empty.
type Variables struct {
	// Marker is set for every command.
	Marker string
	// Conversation holds the conversation's id, if one process runs several.
	Conversation string
	// Thread holds the same id, except in a subagent's commands.
	Thread string
}

// Found is what the environment says of the agent that a program runs under.
type Found struct {
	// Marker is the name of a variable that marks an agent's shell, or "".
	Marker       string
	Conversation string
	Subagent     bool
}

// Read looks for each host's variables. Where several hosts have set theirs, the last in the table counts.
func Read() (found Found) {
	for _, v := range table {
		if os.Getenv(v.Marker) != "" {
			found.Marker = v.Marker
		}
		if conversation := os.Getenv(v.Conversation); conversation != "" {
			thread := os.Getenv(v.Thread)
			found.Conversation, found.Subagent = conversation, thread != "" && thread != conversation
		}
	}
	return found
}
