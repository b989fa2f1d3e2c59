package proc

// widenPipe does nothing: macOS sizes its pipes itself.
func widenPipe(uintptr, int) {}
