package startup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

func TestAProfileNeedsAHostThatCanBeAHelper(t *testing.T) {
	settings := config.Settings{Profiles: map[string]config.Profile{"x": {Host: "rm"}}}
	if err := CheckProfiles(settings); err == nil || !strings.Contains(err.Error(), `[helpers.x] has the host "rm"`) {
		t.Errorf("got %v", err)
	}
}

func TestAProfileThatWouldNotDoWhatItSaysIsRefused(t *testing.T) {
	token := map[string]string{"TOKEN": "secret"}
	for _, c := range []struct {
		profile config.Profile
		want    string
	}{
		{config.Profile{Host: protocol.Codex, Args: []string{"-c", "a=b"}}, "the argument -c"},
		{config.Profile{Host: protocol.Codex, Args: []string{"--profile=mine"}}, "the argument --profile"},
		{config.Profile{Host: protocol.Claude, Args: []string{"--bare"}}, "the argument --bare"},
		{config.Profile{Host: protocol.Codex, Args: []string{"-msmall"}}, "chooses the model"},
		{config.Profile{Host: protocol.Codex, Env: token}, "has env"},
		{config.Profile{Host: protocol.Codex, Args: []string{"-sworkspace-write", "--add-dir", "-c"}}, "<nil>"},
		{config.Profile{Host: protocol.Codex, Env: token, Setup: "npm ci"}, "<nil>"},
		{config.Profile{Host: protocol.Claude, Env: token}, "<nil>"},
	} {
		got := fmt.Sprint(checkProfile(&record.Helper{Host: c.profile.Host, Model: "large"}, c.profile))
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.profile, got, c.want)
		}
	}
}
