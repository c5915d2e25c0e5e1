// Package kilo is all that relay knows of Kilo. That is built on OpenCode, and runs the same plugin.
package kilo

import (
	"context"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/internal/hosts/opencode"
	"github.com/relay/relay/internal/hosts/plugin"
	"github.com/relay/relay/protocol"
)

// Host describes Kilo.
var Host = hosts.Host{
	Name: protocol.Kilo, Title: "Kilo",
	Folder: hosts.Folder{Variable: "XDG_CONFIG_HOME", Below: "kilo", Default: ".config/kilo"},
	Helper: &opencode.Helper,

	Package:     "@kilocode",
	Variables:   markers.Variables{Marker: "KILO_PID", Conversation: opencode.MainVariable, Thread: opencode.OwnVariable},
	PIDVariable: plugin.PIDVariable,
	OneShot:     opencode.OneShot,

	ResultBytes: opencode.ResultBytes,
	MaxWait:     opencode.MaxWait,

	ReadHook: opencode.ReadHook,

	HasInbox:     plugin.HasInbox,
	SendDoorbell: opencode.SendDoorbell,

	Install: opencode.Install,
	Tested:  "7.11.6",
	Ask: func(_ context.Context, run hosts.Runner) []hosts.Answer {
		return opencode.Ask(run, "Kilo", "KILO_PURE")
	},
}
