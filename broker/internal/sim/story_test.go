// Package sim runs the broker's rules against the stories in testdata, with no
// real clock, process, disk or network. testdata/README.md says how to write one.
package sim

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "write what came out into the stories")

const indent = "    "

func TestStories(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			tell(t, path)
		})
	}
}

// tell plays each input of a story, and stops at the first whose output is not what stands under it.
func tell(t *testing.T, path string) {
	w := newWorld(t.TempDir(), func() storage { return newMemory() })
	lines := strings.Split(strings.TrimRight(string(must(os.ReadFile(path))), "\n"), "\n")
	var told strings.Builder
	for i := 0; i < len(lines); {
		line, where := lines[i], fmt.Sprintf("%s:%d", path, i+1)
		var want, got string
		for i++; i < len(lines) && strings.HasPrefix(lines[i], indent); i++ {
			want += lines[i] + "\n"
		}
		if line != "" && !strings.HasPrefix(line, "#") {
			for _, out := range play(t, w, where, line) {
				got += indent + out + "\n"
			}
		}
		if got != want && !*rewrite {
			t.Fatalf("%s: %s\nwant:\n%sgot:\n%s", where, line, want, got)
		}
		told.WriteString(line + "\n" + got)
	}
	if *rewrite {
		check(os.WriteFile(path, []byte(told.String()), 0o644))
	}
}

// play says at which line of the story a panic happened: the story's own mistake, or the broker's.
func play(t *testing.T, w *world, where, line string) []string {
	defer func() {
		if r := recover(); r != nil {
			t.Fatalf("%s: %s\n%v", where, line, r)
		}
	}()
	return w.play(line)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
