//go:build agents

package real

import (
	"fmt"
	"testing"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

const rounds = 6

// onReading is a cue for a message with a line of text. Its group is the message's id.
func onReading(text string) string {
	return `\[relay\] \w+ (m\d+) from .*\n(?:(?:\[relay\] [A-Z]|  \| ).*\n)*?  \| ` + text + `\n`
}

func nthQuestion(n int) string { return fmt.Sprint("is draft ", n, " right") }
func nthAnswer(n int) string   { return fmt.Sprint("notes on draft ", n) }

// answerWith and askBack are steps that reply to the message of the cue.
func answerWith(text string) step {
	return call("send", fmt.Sprintf(`"reply_to":"${1}","text":%q`, text))
}

func askBack(text string) step {
	return call("send", fmt.Sprintf(`"reply_to":"${1}","text":%q,"ask":true`, text))
}

// ask is a step that asks a fresh question.
func ask(to, text string) step {
	return call("send", fmt.Sprintf(`"to":%q,"text":%q,"ask":true`, to, text))
}

// sides returns who reads the nth question and who has asked it, if the two take turns and api begins.
func sides(n int) (reader, asker string) {
	if n%2 == 1 {
		return "web", "api"
	}
	return "api", "web"
}

// review has api ask the first question at one prompt, with default settings. The two then
// follow their rules alone, until the asker has the answer to the last question.
func (s *stage) review(questions int, lastAsker string) {
	s.install()
	s.model.on("api", "have it reviewed", ask("web", nthQuestion(1)))
	api := s.open(protocol.Claude, "api")
	s.open(protocol.Claude, "web")
	api.prompt("have it reviewed")
	for n := 1; n <= questions; n++ {
		s.until("a model has read: "+nthQuestion(n), func() bool {
			quoted := envelope.Marker + nthQuestion(n)
			return s.model.told("api", quoted, fromTool) != nil || s.model.told("web", quoted, fromTool) != nil
		})
	}
	s.result(lastAsker, envelope.Marker+nthAnswer(questions))

	answered := 0
	for _, m := range rig.Lines[envelope.Message](s.Run("shop", "log", "--json", "-n", "100")) {
		if m.State == envelope.Refused || m.FromKind == envelope.Relay {
			s.T.Errorf("relay stepped in: %s: %s", m.Headline(), m.Text)
		}
		if m.Question && m.State == envelope.Answered {
			answered++
		}
	}
	rig.Equal(s.T, "answered questions", answered, questions)
	rig.Equal(s.T, "what needs the person", rig.One[int](s.Run("shop", "inbox", "--count")), 0)
}

func TestSixRoundsPassWithAFreshQuestionFromEitherSide(t *testing.T) {
	isolate(t, func(s *stage) {
		for n := 1; n < 2*rounds; n++ {
			reader, asker := sides(n)
			s.model.on(reader, onReading(nthQuestion(n)), answerWith(nthAnswer(n)), ask(asker, nthQuestion(n+1)))
		}
		s.model.on("api", onReading(nthQuestion(2*rounds)), answerWith(nthAnswer(2*rounds)))
		s.review(2*rounds, "web")
	})
}

func TestSixRoundsPassWithAnswersThatAskBack(t *testing.T) {
	isolate(t, func(s *stage) {
		for n := 1; n < 2*rounds; n++ {
			reader, _ := sides(n)
			s.model.on(reader, onReading(nthQuestion(n)), askBack(nthQuestion(n+1)))
		}
		s.model.on("api", onReading(nthQuestion(2*rounds)), answerWith(nthAnswer(2*rounds)))
		s.review(2*rounds, "web")
	})
}

func TestSixRoundsPassWithAQuestionInReplyToEachAnswer(t *testing.T) {
	isolate(t, func(s *stage) {
		for n := 1; n <= rounds; n++ {
			s.model.on("web", onReading(nthQuestion(n)), answerWith(nthAnswer(n)))
			if n < rounds {
				s.model.on("api", onReading(nthAnswer(n)), askBack(nthQuestion(n+1)))
			}
		}
		s.review(rounds, "api")
	})
}
