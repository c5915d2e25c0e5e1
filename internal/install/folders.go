package install

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/relay/relay/internal/hosts/setup"
)

// madeFolders is the path of a file that lists the folders that install has made, for all hosts, since some share one.
// Nothing else tells them from the user's own empty folders. If the list is lost, they only stay, so no failure is reported.
type madeFolders string

// madeFoldersName is that file's name in relay's home.
const madeFoldersName = "made-folders.json"

// add notes the folders that an install has made, apart from relay's own home.
func (m madeFolders) add(folders []string) {
	folders = slices.DeleteFunc(folders, func(dir string) bool { return dir == filepath.Dir(string(m)) })
	if len(folders) > 0 {
		m.write(append(m.read(), folders...))
	}
}

// removeAbove removes the listed folders that the removal of a file has left empty.
func (m madeFolders) removeAbove(path string) {
	listed := m.read()
	for dir := filepath.Dir(path); slices.Contains(listed, dir) && setup.RemoveIfEmpty(dir); dir = filepath.Dir(dir) {
		listed = slices.DeleteFunc(listed, func(other string) bool { return other == dir })
		m.write(listed)
	}
}

func (m madeFolders) read() (folders []string) {
	raw, _ := os.ReadFile(string(m))
	_ = json.Unmarshal(raw, &folders)
	return folders
}

func (m madeFolders) write(folders []string) {
	if len(folders) == 0 {
		_ = os.Remove(string(m))
		return
	}
	slices.Sort(folders)
	if raw, err := json.Marshal(slices.Compact(folders)); err == nil && os.MkdirAll(filepath.Dir(string(m)), 0o700) == nil {
		_ = os.WriteFile(string(m), raw, 0o600)
	}
}
