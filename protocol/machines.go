package protocol

import "strings"

// ValidMachine reports whether name can be a machine's. It becomes part of NATS subjects.
func ValidMachine(name string) bool {
	return name != "" && len(name) <= 32 &&
		!strings.ContainsFunc(name, func(r rune) bool { return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789_-", r) })
}

// SplitAddress returns the parts of NAME@MACHINE, or the address and "" if it is not of that form.
func SplitAddress(address string) (name, machine string) {
	at := strings.LastIndexByte(address, '@')
	machine = strings.ToLower(address[at+1:])
	if at < 1 || !ValidMachine(machine) {
		return address, ""
	}
	return address[:at], machine
}
