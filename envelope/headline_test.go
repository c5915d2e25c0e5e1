package envelope

import (
	"strings"
	"testing"
)

func TestAHeadlineSaysWhenTheRecipientIsUnknown(t *testing.T) {
	line := Message{ID: 2, From: "web", ReplyTo: 1, State: Refused}.Headline()
	if !strings.Contains(line, "web → (unknown), ") {
		t.Fatal(line)
	}
}
