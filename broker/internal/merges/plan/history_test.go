package plan

import (
	"strings"
	"testing"
)

func FuzzParseDiff(f *testing.F) {
	f.Add(":000000 100644 00 bb A\x00a\nname\x00")
	f.Add(":100644\x00")
	f.Fuzz(func(t *testing.T, out string) {
		changes, _ := parseDiff(out)
		for path := range changes {
			if !strings.Contains(out, "\x00"+path+"\x00") {
				t.Errorf("%q is not a whole record", path)
			}
		}
	})
}
