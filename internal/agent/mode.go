package agent

import "slices"

// Mode says what an agent may do without asking.
type Mode string

// The permission modes.
const (
	ModeDefault     Mode = "default"      // ask before changing anything
	ModeAcceptEdits Mode = "accept_edits" // edit files in the working directory, ask for the rest
	ModePlan        Mode = "plan"         // change nothing
	ModeBypass      Mode = "bypass"       // never ask
)

// Strictness ranks a permission mode: the higher, the less an agent may do unasked. An unknown one has -1.
func (m Mode) Strictness() int {
	return slices.Index([]Mode{ModeBypass, ModeAcceptEdits, ModeDefault, ModePlan}, m)
}
