// Package index has the small containers from which the rules build their indexes.
package index

import "slices"

// Lists maps a key to a list. It keeps no empty lists.
type Lists[K, V comparable] map[K][]V

// Add puts v at the end of the key's list.
func (l Lists[K, V]) Add(key K, v V) { l[key] = append(l[key], v) }

// Remove takes v out of the key's list, if it is there.
func (l Lists[K, V]) Remove(key K, v V) {
	if rest := Without(l[key], v); len(rest) > 0 {
		l[key] = rest
	} else {
		delete(l, key)
	}
}

// Set puts v into the key's sorted list, or takes it out. A sorted list gives
// the same answers whatever the order in which events were applied.
func (l Lists[K, V]) Set(key K, v V, in bool, order func(a, b V) int) {
	list := l[key]
	switch at, found := slices.BinarySearchFunc(list, v, order); {
	case in && !found:
		l[key] = slices.Insert(list, at, v)
	case !in && found && len(list) == 1:
		delete(l, key)
	case !in && found:
		l[key] = slices.Delete(list, at, at+1)
	}
}

// Without takes v out of a list, which it changes.
func Without[T comparable](list []T, v T) []T {
	if i := slices.Index(list, v); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// Filter returns a new list of the items that are wanted.
func Filter[T any](list []T, wanted func(T) bool) (kept []T) {
	for _, v := range list {
		if wanted(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

// First returns the first item that is wanted, or the zero value.
func First[T any](list []T, wanted func(T) bool) (none T) {
	if i := slices.IndexFunc(list, wanted); i >= 0 {
		return list[i]
	}
	return none
}
