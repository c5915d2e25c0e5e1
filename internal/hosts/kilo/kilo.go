// Package kilo is all that relay knows of Kilo. That is built on OpenCode, and runs the same plugin.
package kilo

import (
	"context"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/internal/hosts/opencode"
	"github.com/relay/relay/internal/hosts/plugin"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol"
)

var folder = hosts.Folder{Variable: "XDG_CONFIG_HOME", Below: "kilo", Default: ".config/kilo"}

// Host describes Kilo.
var Host = hosts.Host{
	Name: protocol.Kilo, Title: "Kilo",
	Folder: folder,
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

	Install: install,
	Tested:  "7.11.6",
	Ask: func(_ context.Context, run hosts.Runner) []hosts.Answer {
		return opencode.Program{Name: protocol.Kilo, Title: "Kilo", PureVariable: "KILO_PURE", BuildAgent: "code"}.Ask(run)
	},
}

// planAdvice is needed because Kilo's Plan and Ask agents heed only a permission that is given to that agent.
const planAdvice = `in Plan and Ask mode, Kilo asks before it reads mail; to allow that, put "agent": {"plan": {"permission": {"relay_relay_read": "allow"}}} in kilo.json, and the same for "ask"`

func install(p *setup.Plan) {
	opencode.Install(p)
	if !p.Removing && !allowsReading() {
		p.Next = append(p.Next, planAdvice)
	}
}

// allowsReading reports whether the user's settings let the Plan agent read mail unasked.
func allowsReading() bool {
	var settings struct {
		Agent struct {
			Plan struct {
				Permission struct {
					Read string `json:"relay_relay_read"`
				} `json:"permission"`
			} `json:"plan"`
		} `json:"agent"`
	}
	for _, name := range []string{"kilo.json", "kilo.jsonc"} {
		_ = hosts.ReadSettings(folder.Path(name), &settings) // A file that cannot be read sets nothing.
	}
	return settings.Agent.Plan.Permission.Read == "allow"
}
