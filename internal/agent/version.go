package agent

import "golang.org/x/mod/semver"

// Older reports whether a CLI's version comes before another. It is false if either cannot be read.
func Older(version, than string) bool {
	a, b := "v"+version, "v"+than
	return semver.IsValid(a) && semver.IsValid(b) && semver.Compare(a, b) < 0
}

// AtLeast reports whether a version can be read, and is no older than another.
func AtLeast(version, least string) bool {
	return semver.IsValid("v"+version) && !Older(version, least)
}
