package protocol

import "strings"

// AttachCommand returns the shell command that shows the terminal of the helper at an address.
func AttachCommand(address string) string {
	if strings.ContainsAny(address, " \t\n!\"#$&'()*;<>?[\\]^`{|}~") { // A repository's name is that of any folder.
		address = "'" + strings.ReplaceAll(address, "'", `'\''`) + "'"
	}
	if strings.HasPrefix(address, "-") {
		address = "-- " + address
	}
	return "relayctl attach " + address
}
