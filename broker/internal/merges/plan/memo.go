package plan

import (
	"maps"
	"sync"
)

// A memo works out each value once, however many goroutines ask for it. It does not keep errors.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, work func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.values == nil {
		m.values = map[K]func() (V, error){}
	}
	if m.values[key] == nil {
		m.values[key] = sync.OnceValues(work)
	}
	once := m.values[key]
	m.mu.Unlock()
	value, err := once()
	if err != nil {
		m.keep(func(other K) bool { return other != key })
	}
	return value, err
}

func (m *memo[K, V]) keep(wanted func(K) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.values, func(key K, _ func() (V, error)) bool { return !wanted(key) })
}
