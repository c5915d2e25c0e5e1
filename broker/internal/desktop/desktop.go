// Package desktop finds the person's desktop, and shows notifications on it.
//
// A broker seldom has the desktop's variables, since an agent's hook may have started it. So the
// desktop is found from the user's account, and only by a broker that runs in that account's real home.
package desktop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/internal/home"
)

// Desktop shows notifications.
type Desktop interface {
	// Show shows a title and a body as plain text.
	Show(ctx context.Context, title, body string) error
	// Name returns the name of the program that would show one now. It shows nothing.
	Name(ctx context.Context) (string, error)
}

// ErrAbsent means that there is no desktop at present, which is no fault.
var ErrAbsent = errors.New("no desktop was found")

// surroundings are what decides which desktop a broker may use. Their paths have no symbolic links.
type surroundings struct {
	system string
	// accountHome is from the system's list of users, userHome from HOME, and relayHome is the broker's.
	accountHome, userHome, relayHome string
	// temporary are the folders for temporary files.
	temporary []string
	// buses are the addresses at which the session bus may be.
	buses []string
}

// Find returns the desktop for a broker in relayHome, or an error that says why it is to use none.
// It connects to nothing, so a desktop that comes later is still reached.
func Find(setting config.Desktop, relayHome string) (Desktop, error) {
	switch setting {
	case config.DesktopOff:
		return nil, errors.New("notify_desktop is off")
	case config.DesktopAuto:
		return look(relayHome).desktop()
	}
	return sessionBus{string(setting)}, nil
}

func look(relayHome string) surroundings {
	uid := strconv.Itoa(os.Getuid())
	s := surroundings{system: runtime.GOOS, relayHome: home.Resolve(relayHome), userHome: home.Resolve(os.Getenv("HOME"))}
	if dir := accountHome(uid); dir != "" {
		s.accountHome = home.Resolve(dir)
	}
	for _, dir := range []string{"/tmp", "/var/tmp", "/var/folders", os.TempDir()} {
		s.temporary = append(s.temporary, home.Resolve(dir))
	}
	s.buses = append(strings.Split(os.Getenv("DBUS_SESSION_BUS_ADDRESS"), ";"), "unix:path=/run/user/"+uid+"/bus")
	return s
}

// accountHome returns a user's home folder, or "". It avoids user.Current, which falls back on HOME.
func accountHome(uid string) string {
	if account, err := user.LookupId(uid); err == nil {
		return account.HomeDir
	}
	// Without cgo, Go knows only /etc/passwd, and not the accounts of LDAP or systemd-homed.
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	entry, _ := exec.CommandContext(ctx, "/usr/bin/getent", "passwd", uid).Output()
	if fields := strings.Split(string(entry), ":"); len(fields) == 7 {
		return fields[5]
	}
	return ""
}

// desktop keeps a test or a trial from the desktop of whoever runs it, even if it has inherited the bus's address.
func (s surroundings) desktop() (Desktop, error) {
	switch {
	case s.accountHome == "" || s.userHome != s.accountHome:
		return nil, errors.New("the broker's HOME is not your account's home, so it leaves your desktop alone")
	case slices.ContainsFunc(s.temporary, s.holdsRelayHome):
		return nil, fmt.Errorf("%s is a temporary folder, so the broker leaves your desktop alone", s.relayHome)
	case s.system == "darwin":
		return appleScript("/usr/bin/osascript"), nil
	}
	return sessionBus(slices.DeleteFunc(s.buses, func(address string) bool { return !strings.HasPrefix(address, "unix:") })), nil
}

func (s surroundings) holdsRelayHome(dir string) bool {
	relative, err := filepath.Rel(dir, s.relayHome)
	return err == nil && filepath.IsLocal(relative)
}
