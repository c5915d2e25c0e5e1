package desktop

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
)

// appleScript is the desktop of macOS, through the osascript at this path.
type appleScript string

// Show passes the texts as arguments, so that nothing in them can become part of the script.
func (program appleScript) Show(ctx context.Context, title, body string) error {
	output, err := exec.CommandContext(ctx, string(program),
		"-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run",
		"--", title, body).CombinedOutput()
	if err != nil {
		return fmt.Errorf("osascript: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}

func (program appleScript) Name(context.Context) (string, error) {
	if _, err := exec.LookPath(string(program)); err != nil {
		return "", ErrAbsent
	}
	return "osascript", nil
}
