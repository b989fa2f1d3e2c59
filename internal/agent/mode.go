package agent

import "slices"

// Strictness ranks a permission mode: the higher, the less an agent may do unasked. An unknown one has -1.
func (m Mode) Strictness() int {
	return slices.Index([]Mode{ModeBypass, ModeAcceptEdits, ModeDefault, ModePlan}, m)
}
