package ratelimit

// Message says what kind of message a send is, as far as hops go.
type Message struct {
	// Asks is set for a question, and Answers for the first reply to one. Both may be.
	Asks, Answers bool
	// Progress is set while its recipient has an open question to its sender.
	Progress bool
}

// Terms are how the guards treat a message.
type Terms struct {
	Hop int
	// Weight is the depth that reading it sets, or 0 if it leaves the depth alone.
	Weight int
	// Free is set if it passes at any hop, and costs no allowance and no token.
	Free bool
}

// Terms returns those of a message that is sent from a depth.
//
// An answer is free, so that a question always gets one. If it asks in turn it
// is not, or two agents could trade questions for ever. An answer and a report
// of progress leave the asker's depth alone, so that it can ask again.
func (m Message) Terms(depth, maxHops int) Terms {
	hop, _ := Next(depth, maxHops)
	switch {
	case m.Asks:
		return Terms{Hop: hop, Weight: hop}
	case m.Answers:
		return Terms{Hop: min(hop, maxHops), Free: true}
	case m.Progress:
		return Terms{Hop: hop}
	}
	return Terms{Hop: hop, Weight: hop}
}
