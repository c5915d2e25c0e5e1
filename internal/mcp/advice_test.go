package mcp

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/relay/relay/internal/hint"
	"github.com/relay/relay/protocol"
)

func TestEveryAdviceHasWordsForAModel(t *testing.T) {
	source, err := os.ReadFile("../../protocol/advice.go")
	declared := regexp.MustCompile(`Advice = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if len(declared) == 0 {
		t.Fatalf("found no advice: %v", err)
	}
	for _, d := range declared {
		if advice(hint.Fill(&protocol.Error{Advice: protocol.Advice(d[1])})) == "" {
			t.Errorf("%s has no words", d[1])
		}
	}
}

func TestAModelIsToldOfItsToolsAndNotOfCommands(t *testing.T) {
	for _, c := range []struct {
		code   protocol.Code
		advice protocol.Advice
		want   string
	}{
		{protocol.InFlight, protocol.JoinOrWait, "if_pending"},
		{protocol.Timeout, protocol.WaitLonger, "if_pending"},
		{protocol.HopLimit, protocol.StopChain, "do not retry"},
		{protocol.AllowanceSpent, protocol.AwaitPrompt, "do not retry"},
		{protocol.Deadlock, protocol.ReadFirst, "relay_read"},
		{protocol.UnknownSession, protocol.ListSessions, "relay_sessions"},
		{protocol.UnknownTask, protocol.ListTasks, "relay_tasks"},
		{protocol.TooLarge, protocol.WaitForSlot, "say less"},
	} {
		words := advice(hint.Fill(&protocol.Error{Code: c.code, Advice: c.advice}))
		if !strings.Contains(words, c.want) || strings.Contains(words, "relayctl") || strings.Contains(words, "--") {
			t.Errorf("%s: %q", c.advice, words)
		}
	}
}
