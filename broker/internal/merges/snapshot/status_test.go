package snapshot

import "testing"

func FuzzParseStatus(f *testing.F) {
	f.Add("1 .M N... 100644 100644 100644 aa bb a name\x00? new\x00? nested/\x00")
	f.Add("u UU\x00")
	f.Fuzz(func(t *testing.T, out string) {
		changes, staged, _ := parseStatus(out)
		for path := range staged {
			if _, changed := changes[path]; !changed {
				t.Errorf("%q differs from the index, but is not a change", path)
			}
		}
	})
}
