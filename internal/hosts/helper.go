package hosts

import "strings"

// Helper is what relay needs to know to start a host as a helper.
type Helper struct {
	// Parse reads the host's arguments.
	Parse func(args []string) CommandLine
	// UnwakeableOptions are the options with which the host does not report to relay, or cannot be woken.
	UnwakeableOptions []string
	// ModelOptions are the options that choose a model. The first is a long one, and is the one that relay uses.
	ModelOptions []string
	// ModelApart is set for a host that takes a model only as the argument after its option, whatever that begins with.
	ModelApart bool
	// Dialogs are those that the host may show before it reports to relay.
	Dialogs []Dialog
	// LoggedOut, if set, is what the host shows when it has reported to relay, and can do nothing until the person logs in.
	// That text may stay on the screen, with LoggedIn below it once they have.
	LoggedOut, LoggedIn string
	// Limit, if set, tells whoever starts a helper without a profile what they might expect of it in vain.
	Limit string
}

// Dialog is a screen that waits for the person.
type Dialog struct {
	// Shows is some of its text, and Needs says what it waits for, as in "a login".
	Shows, Needs string
}

// What the dialogs of several hosts wait for.
const (
	NeedsTrust = "an answer to whether it may trust its folder"
	NeedsLogin = "a login"
)

// ModelArguments returns the arguments that choose a model, in a form in which the name cannot act as an option.
func (h *Helper) ModelArguments(model string) []string {
	if h.ModelApart {
		return []string{h.ModelOptions[0], model}
	}
	return []string{h.ModelOptions[0] + "=" + model}
}

// ChoosesModel reports whether some arguments choose a model.
func (h *Helper) ChoosesModel(args []string) bool {
	return h.Parse(args).Has(h.ModelOptions...)
}

// UnwakeableOption returns the first of UnwakeableOptions that some arguments have, or "".
func (h *Helper) UnwakeableOption(args []string) string {
	line := h.Parse(args)
	for _, option := range h.UnwakeableOptions {
		if line.Has(option) {
			return option
		}
	}
	return ""
}

// Needs returns what the dialog on a screen waits for, or "" if the screen has none that is known.
func (h *Helper) Needs(screen string) string {
	screen = strings.Join(strings.Fields(screen), " ") // A line may wrap anywhere.
	for _, dialog := range h.Dialogs {
		if strings.Contains(screen, dialog.Shows) {
			return dialog.Needs
		}
	}
	return ""
}

// ShowsLoggedOut reports whether the latest that a screen says of the login is that there is none.
func (h *Helper) ShowsLoggedOut(screen string) bool {
	return strings.LastIndex(screen, h.LoggedOut) > strings.LastIndex(screen, h.LoggedIn)
}
