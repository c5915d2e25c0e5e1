// Command generate writes the man pages and shell completions into a folder.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/relay/relay/internal/cli"
	"github.com/relay/relay/internal/daemon"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	man, completions := filepath.Join(os.Args[1], "man"), filepath.Join(os.Args[1], "completions")
	relay, relayctl := daemon.Command(), cli.Command()
	relay.DisableAutoGenTag, relayctl.DisableAutoGenTag = true, true
	header := &doc.GenManHeader{Section: "1", Source: "relay", Manual: "relay manual"}
	err := errors.Join(
		os.RemoveAll(man), os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755),
		doc.GenManTree(relay, header, man), doc.GenManTree(relayctl, header, man),
		relayctl.GenBashCompletionFileV2(filepath.Join(completions, "relayctl.bash"), true),
		relayctl.GenZshCompletionFile(filepath.Join(completions, "_relayctl")),
		relayctl.GenFishCompletionFile(filepath.Join(completions, "relayctl.fish"), true),
	)
	if err != nil {
		log.Fatal(err)
	}
}
