package gitenv

import (
	"slices"
	"testing"
)

func TestSettingsArePassedOnAndWhatIsAboutOneCommandIsNot(t *testing.T) {
	for variable, want := range map[string]bool{
		"XDG_CONFIG_HOME=/c": true, "GIT_CONFIG_GLOBAL=/g": true, "GIT_CONFIG_KEY_0=a.b": true, "SSH_AUTH_SOCK=/s": true, "GIT_LFS_SKIP_SMUDGE=1": true,
		"GIT_DIR=.git": false, "GIT_INDEX_FILE=i": false, "GIT_CONFIG=other": false, "GIT_LITERAL_PATHSPECS=1": false, "GIT_TRACE=1": false, "": false,
	} {
		if got := slices.Contains(From([]string{variable}), variable); got != want {
			t.Errorf("%q is passed on: %v, want %v", variable, got, want)
		}
	}
}
