package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/runspec"
)

func TestOneJudgeCanGradeEveryArm(t *testing.T) {
	checks, err := Trials{Judge: []string{"Good."}, JudgeAgent: "pi:local/qwen:7b"}.checks()
	require.NoError(t, err)
	require.Equal(t, &runspec.Judge{Rubric: "Good.", Agent: "pi", Model: "local/qwen:7b"}, checks[0].Judge)
	_, err = Trials{JudgeAgent: "pi"}.checks()
	require.ErrorContains(t, err, "goes with --judge")
}

// Nothing of a flag is lost, and the part before its separator never holds one.
func FuzzTrialFlags(f *testing.F) {
	f.Add("pi:local/qwen:7b", "check.py=assert x == {{want}}")
	f.Add(":", "=")
	f.Fuzz(func(t *testing.T, arm, file string) {
		trials := Trials{Arm: []string{arm}, Check: []string{"true"}, CheckFile: []string{file}}
		read := trials.arms()[0]
		require.NotContains(t, read.Agent, ":")
		require.Contains(t, []string{read.Agent + ":" + read.Model, read.Agent}, read.Name)

		checks, err := trials.checks()
		require.Equal(t, strings.Contains(file, "="), err == nil)
		for _, check := range checks {
			for path, template := range check.Files {
				require.NotContains(t, path, "=")
				require.Equal(t, file, path+"="+template)
			}
		}
	})
}
