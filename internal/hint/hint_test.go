package hint

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/relay/relay/protocol"
)

func TestEveryAdviceHasWordsThatNameWhatItIsAbout(t *testing.T) {
	source, err := os.ReadFile("../../protocol/advice.go")
	if err != nil {
		t.Fatal(err)
	}
	declared := regexp.MustCompile(`Advice = "(\w+)" *(?:// (\w+))?`).FindAllStringSubmatch(string(source), -1)
	if len(declared) != len(words) {
		t.Errorf("the protocol has %d kinds of advice, and there are words for %d", len(declared), len(words))
	}
	for _, d := range declared {
		advice, about := protocol.Advice(d[1]), d[2]
		e := &protocol.Error{Advice: advice, ID: 42, Session: "web"}
		hint := Fill(e).Hint
		if hint == "" || strings.Contains(hint, "{") || strings.Contains(hint, "m42") != (about == "ID") || strings.Contains(hint, "web") != (about == "Session") {
			t.Errorf("%s, which is about %q: %q", advice, about, hint)
		}
		if e.Hint != "" {
			t.Errorf("%s: the error itself was changed", advice)
		}
	}
}

func TestAnErrorWithoutAdviceKeepsItsHint(t *testing.T) {
	if hint := Fill(&protocol.Error{Hint: "choose another"}).Hint; hint != "choose another" {
		t.Fatalf("the hint is %q", hint)
	}
}
