package step

// Signal lets a package say what has happened without knowing who cares.
type Signal[T any] struct {
	listeners []func(T)
}

// On adds a listener. Listeners run in the order in which they were added.
func (s *Signal[T]) On(listener func(T)) { s.listeners = append(s.listeners, listener) }

// Raise runs the listeners.
func (s *Signal[T]) Raise(news T) {
	for _, listener := range s.listeners {
		listener(news)
	}
}

// Query lets a package ask the others something without knowing who can say.
type Query[Q any, A comparable] struct {
	sources []func(Q) A
}

// On adds a source, which returns the zero value if it has nothing to say.
func (q *Query[Q, A]) On(source func(Q) A) { q.sources = append(q.sources, source) }

// Ask returns the first answer, or the zero value.
func (q *Query[Q, A]) Ask(question Q) (none A) {
	for _, source := range q.sources {
		if answer := source(question); answer != none {
			return answer
		}
	}
	return none
}
