package daemon

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram takes the program's own file out of the resident set. The packages of the
// broker and the board touch megabytes of it as they start, which an MCP server never needs again.
func unmapProgram() {
	self, _ := os.Executable()
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var from, to uintptr
		var access string
		// Only code: no other part is certain to be as it is in the file.
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &access); err == nil && access == "r-xp" && strings.HasSuffix(line, " "+self+"\n") {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_DONTNEED)
		}
	}
}
