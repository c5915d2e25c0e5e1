package link

import "os"

// bootID returns a text that differs on each machine and after each boot, or "".
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}
