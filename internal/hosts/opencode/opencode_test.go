package opencode

import (
	"context"
	"strings"
	"testing"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
)

func TestACommandThatEndsByItselfIsOneShot(t *testing.T) {
	for args, want := range map[string]bool{
		"": false, "../api": false, "serve": false, "acp": false, "--agent run": false, "--prompt run": false, "run -i": false,
		"run x": true, "--log-level INFO run x": true, "mcp list": true, "debug config": true,
	} {
		if got := OneShot(identity.Process{}, strings.Fields(args)); got != want {
			t.Errorf("%q is one-shot: %t, want %t", args, got, want)
		}
	}
}

func TestARingHasWhatTheCommandLineChose(t *testing.T) {
	if ring := ringFor([]string{"-m", "a/b", "--agent=plan"}, "ring"); ring.Mode != "plan" || ring.Model != "a/b" {
		t.Errorf("the ring is %+v", ring)
	}
}

const pluginsServer = `"mcp":{"relay":{"environment":{"RELAY_AGENT_PID":"7"}}}`

func askWith(output string) []hosts.Answer {
	return Host.Ask(context.Background(), func(...string) (string, error) { return output, nil })
}

func TestOnlyThePluginsOwnServerWithItsToolsAllowedCountsAsLoaded(t *testing.T) {
	for output, want := range map[string]hosts.Outcome{
		"a notice\n{" + pluginsServer + "}\nanother":                          hosts.Loaded,
		"{" + pluginsServer + `,"permission":{"*":"deny","relay_*":"allow"}}`: hosts.Loaded,
		"{" + pluginsServer + `,"permission":{"bash":{"*":"deny"}}}`:          hosts.Loaded,
		"{" + pluginsServer + `,"permission":{"relay_*":"allow","*":"deny"}}`: hosts.Ignored,
		"{" + pluginsServer + `,"permission":"deny"}`:                         hosts.Ignored,
		`{"mcp":{"relay":{"enabled":false}}}`:                                 hosts.Ignored,
		"{}":                                                                  hosts.Ignored,
		"it broke":                                                            hosts.Unclear,
	} {
		if got := askWith(output)[0]; got.Outcome != want {
			t.Errorf("%s gives %+v", output, got)
		}
	}
}

func TestAnAgentsOwnRulesFollowTheGeneralOnes(t *testing.T) {
	const deny = `"permission":{"relay_*":"deny"}`
	for rules, want := range map[string]hosts.Outcome{
		`"agent":{"build":{` + deny + `}}`:                                           hosts.Ignored,
		`"agent":{"mine":{` + deny + `}},"default_agent":"mine"`:                     hosts.Ignored,
		`"agent":{"build":{"permission":{"bash":"allow"}}},` + deny:                  hosts.Ignored,
		`"agent":{"build":{"permission":{"relay_*":"allow"}}},` + deny:               hosts.Loaded,
		`"agent":{"plan":{` + deny + `}}`:                                            hosts.Unclear,
		`"agent":{"explore":{` + deny + `},"mine":{"mode":"subagent",` + deny + `}}`: hosts.Loaded,
		`"agent":{"plan":{"disable":true,` + deny + `}}`:                             hosts.Loaded,
	} {
		if got := askWith("{" + pluginsServer + "," + rules + "}")[0]; got.Outcome != want {
			t.Errorf("%s gives %+v", rules, got)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("{" + pluginsServer + `,"permission":{"[":1,"*":{"*":"deny"}}}`)
	f.Fuzz(func(t *testing.T, output string) {
		if got := askWith(output)[0]; (got.Fix == "") != (got.Outcome == hosts.Loaded) {
			t.Errorf("the answer is %+v", got)
		}
	})
}
