package bodies

// NewBudgetWithRoom is NewBudget, with room on the disk that a test can afford to fill.
func NewBudgetWithRoom(dir string, room int) *Budget {
	b := NewBudget(dir)
	b.disk = newDisk(dir, room)
	return b
}
