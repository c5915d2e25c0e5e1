// Command relayctl sends, reads and inspects relay messages.
package main

import (
	"os"

	"github.com/relay/relay/internal/cli"
	"github.com/relay/relay/internal/job"
)

func main() {
	job.ServeWatchdog()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
