package link

import "syscall"

// bootID returns a text that differs on each machine and after each boot, or "".
func bootID() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid")
	return id
}
