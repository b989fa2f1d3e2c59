package compat

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// The parts of --help.
var (
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z-]+(?: [a-z-]+)?)  `)
	usageArgument = regexp.MustCompile(`\[?<[a-z-]+>(?: \.\.\.)?\]?`)
	listedFlag    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )--(\[no-\])?([a-z0-9-]+)(=\S+)?.*(?:\n {8,}\S.*)*`)
	flagVariable  = regexp.MustCompile(`\$BELAY_\w+`)
	// A placeholder is in capitals, or is a choice. Whatever else follows a flag is its default.
	placeholder = regexp.MustCompile(`^=(/?[A-Z]|.*\|)`)
)

func helpOf(t *testing.T, s *testkit.Server, command string) string {
	help, status := s.Run(append(strings.Fields(command), "--help")...)
	require.Zero(t, status, help)
	return help
}

// commandSurface returns every command, with its arguments and flags.
func commandSurface(t *testing.T, s *testkit.Server) (lines []string) {
	for _, listed := range listedCommand.FindAllStringSubmatch(helpOf(t, s, ""), -1) {
		lines = append(lines, helpSurface(listed[1], helpOf(t, s, listed[1]))...)
	}
	return lines
}

func helpSurface(command, help string) []string {
	command = "command " + command
	lines := []string{command}
	usage, _, _ := strings.Cut(help, "\n")
	for i, argument := range usageArgument.FindAllString(usage, -1) {
		lines = append(lines, fmt.Sprint(command, " argument ", i+1, " ", argument))
	}
	for _, listed := range listedFlag.FindAllStringSubmatch(help, -1) {
		short, negation, name, value := listed[1], listed[2], listed[3], listed[4]
		flag := command + " --" + name
		if value == "" {
			lines = append(lines, flag+" takes no value")
		} else {
			lines = append(lines, flag+" takes a value")
		}
		if value != "" && !placeholder.MatchString(value) {
			lines = append(lines, flag+" defaults to "+value[1:])
		}
		if short != "" {
			lines = append(lines, flag+" is also "+short)
		}
		if negation != "" {
			lines = append(lines, flag+" is undone by --no-"+name)
		}
		if variable := flagVariable.FindString(listed[0]); variable != "" {
			lines = append(lines, flag+" is also "+variable)
		}
	}
	return lines
}

func TestABrokenFlagIsNoticed(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	surface := func(help string) []string { return helpSurface("any", help) }
	assertNoticed(t, surface, helpOf(t, s, "serve"),
		[2]string{"--keep-for", "--keep"}, [2]string{"=32", "=16"}, [2]string{"BELAY_TLS_KEY", "BELAY_KEY"}, [2]string{"--keep-agents ", "--keep-agents=N "})
	assertNoticed(t, surface, helpOf(t, s, "batch"), [2]string{"-j, ", "    "}, [2]string{"[<file>]", "<file>"})
	assertNoticed(t, surface, helpOf(t, s, "send"), [2]string{"[no-]", ""})
}
