package hint

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

func TestEveryAdviceHasWordsThatNameWhatItIsAbout(t *testing.T) {
	source, err := os.ReadFile("../../protocol/advice/advice.go")
	if err != nil {
		t.Fatal(err)
	}
	declared := regexp.MustCompile(`Advice = "(\w+)" *(?:// (\w+))?`).FindAllStringSubmatch(string(source), -1)
	if len(declared) != len(words) {
		t.Errorf("the protocol has %d kinds of advice, and there are words for %d", len(declared), len(words))
	}
	for _, d := range declared {
		name, about := advice.Advice(d[1]), d[2]
		e := &protocol.Error{Advice: name, ID: 42, Logged: 7, Session: "web"}
		hint := Fill(e).Hint
		for field, value := range map[string]string{"ID": "m42", "Logged": "m7", "Session": "web"} {
			if hint == "" || strings.Contains(hint, "{") || strings.Contains(hint, value) != (about == field) {
				t.Errorf("%s, which is about %q: %q", name, about, hint)
			}
		}
		if e.Hint != "" {
			t.Errorf("%s: the error itself was changed", name)
		}
	}
}

func TestAnErrorWithoutAdviceKeepsItsHint(t *testing.T) {
	if hint := Fill(&protocol.Error{Hint: "choose another"}).Hint; hint != "choose another" {
		t.Fatalf("the hint is %q", hint)
	}
}
