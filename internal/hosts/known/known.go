// Package known lists the hosts that relay works with.
package known

import (
	"slices"
	"time"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/claude"
	"github.com/relay/relay/internal/hosts/codex"
	"github.com/relay/relay/internal/hosts/copilot"
	"github.com/relay/relay/internal/hosts/gemini"
	"github.com/relay/relay/internal/hosts/kilo"
	"github.com/relay/relay/internal/hosts/opencode"
	"github.com/relay/relay/internal/hosts/pi"
	"github.com/relay/relay/internal/hosts/qwen"
	"github.com/relay/relay/protocol"
)

//go:generate go test -run TestTheMarkerTableIsCurrent -update

var all = []*hosts.Host{
	&claude.Host,
	&codex.Host,
	&gemini.Host,
	&opencode.Host,
	&kilo.Host,
	&pi.Host,
	&qwen.Host,
	&copilot.Host,
}

// other stands for any MCP client. relay can neither be installed into it nor wake it.
var other = hosts.Host{Name: protocol.Other, Title: "an MCP client", ResultBytes: 8000, MaxWait: 50 * time.Second}

// All returns the hosts that relay can be installed into.
func All() []*hosts.Host { return slices.Clone(all) }

// Named returns the host with that name, which may be [protocol.Other].
func Named(name protocol.Host) (*hosts.Host, error) {
	if name == other.Name {
		return &other, nil
	}
	for _, h := range all {
		if h.Name == name {
			return h, nil
		}
	}
	return nil, protocol.Errorf(protocol.Usage, "%q is not a host that relay knows", name).
		Hintf("use %s, or for relay mcp also %s", hosts.Join(Names(), "or"), other.Name)
}

// Names returns the names of All.
func Names() (names []string) {
	for _, h := range all {
		names = append(names, string(h.Name))
	}
	return names
}

// HelperNames returns the names of the hosts that a helper can run in.
func HelperNames() (names []string) {
	for _, h := range all {
		if h.Helper != nil {
			names = append(names, string(h.Name))
		}
	}
	return names
}

// HelperLimit returns what a helper of a host cannot do without a profile, or "".
func HelperLimit(name protocol.Host) string {
	if host, err := Named(name); err == nil && host.Helper != nil {
		return host.Helper.Limit
	}
	return ""
}

// Titles returns the titles of All, listed for a sentence.
func Titles() string {
	var titles []string
	for _, h := range all {
		titles = append(titles, h.Title)
	}
	return hosts.Join(titles, "and")
}
