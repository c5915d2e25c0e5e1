// Command relay runs the broker, and the MCP server through which agents use it.
package main

import (
	"os"

	"github.com/relay/relay/internal/daemon"
	"github.com/relay/relay/internal/job"
)

func main() {
	job.ServeWatchdog()
	os.Exit(daemon.Main())
}
