package mcp

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/relay/relay/internal/hint"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

func TestEveryAdviceHasWordsForAModel(t *testing.T) {
	source, err := os.ReadFile("../../protocol/advice/advice.go")
	declared := regexp.MustCompile(`Advice = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if len(declared) == 0 {
		t.Fatalf("found no advice: %v", err)
	}
	for _, d := range declared {
		if hintFor(hint.Fill(&protocol.Error{Advice: advice.Advice(d[1])})) == "" {
			t.Errorf("%s has no words", d[1])
		}
	}
}

func TestAModelIsToldOfItsToolsAndNotOfCommands(t *testing.T) {
	for _, c := range []struct {
		code   protocol.Code
		advice advice.Advice
		want   string
	}{
		{protocol.InFlight, advice.JoinOrWait, "if_pending"},
		{protocol.Timeout, advice.WaitLonger, "if_pending"},
		{protocol.HopLimit, advice.StopChain, "do not retry"},
		{protocol.AllowanceSpent, advice.AwaitPrompt, "do not retry"},
		{protocol.Deadlock, advice.ReadFirst, "relay_read"},
		{protocol.UnknownSession, advice.ListSessions, "relay_sessions"},
		{protocol.UnknownTask, advice.ListTasks, "relay_tasks"},
		{protocol.TooLarge, advice.WaitForSlot, "say less"},
	} {
		words := hintFor(hint.Fill(&protocol.Error{Code: c.code, Advice: c.advice}))
		if !strings.Contains(words, c.want) || strings.Contains(words, "relayctl") || strings.Contains(words, "--") {
			t.Errorf("%s: %q", c.advice, words)
		}
	}
}
