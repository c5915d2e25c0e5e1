package spawn

import (
	"regexp"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// This file decides what a helper starts with. Of that, an agent chooses only the name of a model and of a profile.

// modelName takes names such as opus[1m], us.vendor.model-v1:0 and vendor/model@2026, and nothing that looks like an option.
var modelName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]{0,199}$`)

func checkModel(name string) error {
	if name == "" || modelName.MatchString(name) {
		return nil
	}
	return protocol.Errorf(protocol.Usage, "%.100q is not the name of a model", name).
		Hintf("a name begins with a letter or a digit, and has up to 200 of those and of . _ : / @ + [ ] -")
}

// applyProfile gives a helper the profile with a name, unless that is "".
func (hs *Helpers) applyProfile(h *record.Helper, name string) error {
	if name == "" {
		return nil
	}
	profile, found := hs.deps.Settings.Profiles[name]
	if !found {
		unknown := protocol.Errorf(protocol.Usage, "there is no profile %.100q", name)
		if names := hs.deps.Settings.ProfileNames(); len(names) > 0 {
			return unknown.Hintf("the profiles are: %s", strings.Join(names, ", "))
		}
		return unknown.Hintf("there are none; the owner writes them in config.toml as [helpers.NAME], and restarts the broker")
	}
	if h.Host != "" && h.Host != profile.Host {
		return protocol.Errorf(protocol.Usage, "the profile %s is for %s, not for %.100s", name, profile.Host, h.Host).Hintf("leave out the host")
	}
	h.Host, h.Profile = profile.Host, record.Profile{Name: name, Grants: profile.Grants(), Digest: profile.Digest()}
	return nil
}

// template returns the process whose variables a caller's helper gets. For the person, that is their command.
// An agent chooses the variables of whatever it starts, another agent included, so for an
// agent it is the outermost agent above the call. It is zero if there is none.
func (hs *Helpers) template(who call.Caller) identity.Process {
	if who.Person() {
		return who.Call.Conn.Process()
	}
	for _, p := range slices.Backward(who.Call.Conn.Ancestry) {
		if len(hs.dir.HostedBy(p)) > 0 {
			return p
		}
	}
	return identity.Process{}
}
