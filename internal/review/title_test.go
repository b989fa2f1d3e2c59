package review

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyWhatTellsBlocksApartIsLeftOutOfATitle(t *testing.T) {
	for name, want := range map[string]string{
		"Fix it (one)":                 "Fix it",
		"Fix it (one:vendor/model:7b)": "Fix it",
		"Fix it (one) (fork) (fork 2)": "Fix it",
		"(one)":                        "",
		"Fix it (#12) (one)":           "Fix it (#12)",
		"Fix (one) of them":            "Fix (one) of them",
		"Call pick(one)":               "Call pick(one)",
	} {
		assert.Equal(t, want, withoutTags(name, func(agent string) bool { return agent == "one" }), name)
	}
}

func TestASubjectEndsWhereASentenceOrAWordDoes(t *testing.T) {
	more := strings.Repeat(" and more", 10)
	for prompt, want := range map[string]string{
		"\n## Fix  the\x00login.\r\nIt fails.":  "Fix the login",
		"#12 is back":                           "#12 is back",
		"Fix the login of new users. It" + more: "Fix the login of new users",
		"Fix e.g. the login" + more:             "Fix e.g. the login" + strings.Repeat(" and more", 5) + " and…",
		strings.Repeat("修", 100):                strings.Repeat("修", 71) + "…",
		" ":                                     "",
	} {
		assert.Equal(t, want, subjectOf(prompt), prompt)
	}
}
