package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// trialByHand does what a graded trial in a copy does. Its arguments are the project, the prompt and the check's file.
const trialByHand = `set -e
copy=$(mktemp -d "$HOME/trial.XXXXXX")
cp -R "$1/." "$copy"
cd "$copy"
git init --quiet --template=
git add --all
git -c user.name=Test -c user.email=test@example.com commit --quiet --message=Start
claude -p --verbose --output-format stream-json --permission-mode acceptEdits --no-session-persistence "$2" </dev/null >"$copy.log"
git add --intent-to-add .
git diff --binary >"$copy.patch"
printf %s "$3" >check.sh
sh check.sh && echo pass
cd ..
rm -rf "$copy"`

// BenchmarkTrialsAgainstXargs has Claude Code write a file in a copy of 100 others, which a hidden script then checks.
// The 200 trials of each side alternate in four rounds, so that a busy spell costs both alike.
func BenchmarkTrialsAgainstXargs(b *testing.B) {
	const rounds, files, check = 4, 100, "grep -q solved answer.txt"
	each, prompt := runsOrFewer(200)/rounds, mockmodel.Script("write answer.txt solved", "say Done.")
	s, _ := testkit.StartWithClaude(b)
	project := s.Mkdir(b, "project")
	for n := range files {
		testkit.WriteFile(b, filepath.Join(project, fmt.Sprintf("package%d/file%d.go", n/10, n)), strings.Repeat(fmt.Sprintf("// a line of file %d\n", n), 100))
	}
	timeTrials := func(trials int) time.Duration {
		request := s.NewRequest("POST", "/batches?wait=done", testkit.JSON{
			"concurrency": 4, "items": slices.Repeat([]testkit.JSON{{"prompt": prompt}}, trials), "defaults": testkit.JSON{
				"cwd": project, "copy": true, "permission_mode": "accept_edits",
				"checks": []testkit.JSON{{"command": "sh check.sh", "files": testkit.JSON{"check.sh": check}}},
			},
		})
		began := time.Now()
		response, err := http.DefaultClient.Do(request.WithContext(b.Context())) // which outwaits the test client
		require.NoError(b, err)
		defer response.Body.Close()
		batch, err := io.ReadAll(response.Body)
		require.NoError(b, err)
		took := time.Since(began)
		passed := s.Get("/blocks?batch_id=" + gjson.GetBytes(batch, "id").Str).Field(`blocks.#(result.verdict=="pass")#`)
		require.Len(b, passed.Array(), trials)
		return took
	}
	timeTrials(4)

	var belay, xargs time.Duration
	var copies int
	for range rounds {
		stop := watchEntries(filepath.Join(s.DataDir, "copies"))
		belay += timeTrials(each)
		copies = max(copies, stop())

		cmd := exec.CommandContext(b.Context(), "xargs", "-P4", "-n1", "sh", "-c", trialByHand, "sh", project, prompt, check)
		cmd.Dir, cmd.Env, cmd.Stdin = s.Work, s.Environ(), strings.NewReader(strings.Repeat("trial\n", each))
		began := time.Now()
		output, err := cmd.Output()
		xargs += time.Since(began)
		require.NoError(b, err)
		require.Equal(b, each, bytes.Count(output, []byte("pass\n")))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(belay.Seconds(), "belay-s")
	b.ReportMetric(belay.Seconds()/xargs.Seconds(), "x-xargs")
	b.ReportMetric(float64(copies), "most-copies")
}

// watchEntries looks at a directory until stop is called, which returns the most folders that it had at once.
func watchEntries(dir string) (stop func() int) {
	most := make(chan int)
	go func() {
		for seen := 0; ; {
			entries, _ := os.ReadDir(dir)
			seen = max(seen, len(slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !e.IsDir() })))
			select {
			case most <- seen:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	return func() int { return <-most }
}
