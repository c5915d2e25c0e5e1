package ratelimit

// Message says what kind of message a send is, as far as hops go.
type Message struct {
	// Asks is set for a question, and Answers for the first reply to one. Both may be.
	Asks, Answers bool
	// AsksBack is set for one agent's question to the agent whose question it is working on.
	AsksBack bool
	// Progress is set while its recipient has an open question to its sender.
	Progress bool
	// ToPerson is set for a message to the person, and Attended for one that the person wrote or approved.
	ToPerson, Attended bool
}

// Terms are how the guards treat a message.
type Terms struct {
	Hop int
	// Weight is the depth that reading it sets, or 0 if it leaves the depth alone.
	Weight int
	// AnyDepth is set if the hop limit does not apply to it.
	AnyDepth bool
	// Free is set if it also costs no allowance and no token.
	Free bool
}

// Terms returns those of a message that is sent from a depth.
//
// An answer is free, so that a question always gets one. An answer, a report of progress and a question
// back to the asker leave their reader's depth alone, so two agents that trade them stay where they are.
// Every question still costs allowance, and has one free answer, so such a trade ends.
func (m Message) Terms(depth, maxHops int) Terms {
	hop, _ := Next(depth, maxHops)
	switch {
	case m.Attended:
		return Terms{Hop: 1, Weight: 1, AnyDepth: true, Free: true}
	case m.AsksBack:
		return Terms{Hop: min(max(depth, 1), maxHops), AnyDepth: true}
	case m.Answers && !m.Asks:
		return Terms{Hop: min(hop, maxHops), AnyDepth: true, Free: true}
	case m.ToPerson:
		return Terms{Hop: min(hop, maxHops), AnyDepth: true}
	case m.Progress && !m.Asks:
		return Terms{Hop: hop}
	}
	return Terms{Hop: hop, Weight: hop}
}
