// Package plugin has what the hosts share that take a JavaScript plugin in place of hooks.
//
// A plugin is one file: relay's commands, then bridge.js, then the host's own part. The bridge runs
// "relayctl hook NAME" for each event, and takes doorbells on a socket in the agent's own process.
package plugin

import (
	"context"
	_ "embed" // For bridge.js.
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol"
)

// The variables that a plugin gives to relay's hook and MCP server, and to nothing else.
const (
	PIDVariable     = "RELAY_AGENT_PID"
	OneShotVariable = "RELAY_AGENT_ONE_SHOT"
)

// heading tells relay's plugin from a file of the user's with the same name.
const heading = "// Written by relayctl install, which replaces this file.\n"

//go:embed bridge.js
var bridge string

// constants are what a plugin knows as "relay".
type constants struct {
	Server          []string `json:"server"`
	Hook            []string `json:"hook"`
	CallSeconds     int      `json:"callSeconds"`
	ReadTool        string   `json:"readTool"`
	PIDVariable     string   `json:"pidVariable"`
	OneShotVariable string   `json:"oneShotVariable"`
	CheckVariable   string   `json:"checkVariable"`
}

// CallSeconds is the time that a plugin asks its host to allow for one call of a tool.
const CallSeconds = 300

// Install plans the plugin at path, of which script is the host's own part.
func Install(p *setup.Plan, path, script string) {
	if old, _ := os.ReadFile(path); len(old) > 0 && !strings.HasPrefix(string(old), heading) {
		if !p.Removing {
			p.Err = protocol.Errorf(protocol.Usage, "%s was left alone: relay did not write it", path).Hintf("give that file another name, and run this again")
		}
		return
	}
	// JSON is a JavaScript literal, so a path stays text whatever is in it.
	literal, err := json.Marshal(constants{p.Server, p.Hook, CallSeconds, hosts.ReadTool, PIDVariable, OneShotVariable, hosts.CheckVariable}, jsontext.EscapeForJS(true))
	if err != nil {
		p.Err = err
		return
	}
	p.OwnFile(path, "a plugin with the MCP server and hooks", fmt.Sprintf("%sconst relay = %s;\n\n%s\n%s", heading, literal, bridge, script))
}

// HasInbox is true of every process with a plugin, which names its inbox only once it can be woken.
func HasInbox([]string) bool { return true }

// Ring is what a plugin is sent on its inbox.
type Ring struct {
	Doorbell string `json:"doorbell"`
	// Mode and Model are what the host's command line chose, for a plugin that has to begin a conversation.
	Mode  string `json:"mode,omitzero"`
	Model string `json:"model,omitzero"`
}

// maxAnswerBytes bounds a plugin's answer to a ring.
const maxAnswerBytes = 1000

// Send rings, and waits until the plugin says whether its host took the doorbell.
func (r Ring) Send(conn net.Conn) error {
	if err := json.MarshalEncode(jsontext.NewEncoder(conn), r); err != nil {
		return err
	}
	answer, err := hosts.DecodeHook[struct {
		Failure string `json:"failure"`
	}](io.LimitReader(conn, maxAnswerBytes))
	switch {
	case err != nil:
		return fmt.Errorf("the plugin did not answer: %w", err)
	case answer.Failure != "":
		return errors.New(envelope.Message{Text: envelope.Mend(answer.Failure)}.Preview())
	}
	return nil
}

// SendDoorbell rings with the doorbell alone.
func SendDoorbell(_ context.Context, conn net.Conn, _ hosts.Target, doorbell string) error {
	return Ring{Doorbell: doorbell}.Send(conn)
}
