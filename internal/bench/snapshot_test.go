package bench

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

func sourceFile(repository string, n int) string {
	return filepath.Join(repository, fmt.Sprintf("area%d/package%d/file%d.go", n/1000, n/20, n))
}

// repositoryOf commits so many small files, and has git's index vouch for them, as in one that is in use.
func repositoryOf(b *testing.B, s *testkit.Server, files int) string {
	repository := s.NewRepository(b, "app")
	earlier := time.Now().Add(-time.Hour)
	for n := range files {
		testkit.WriteFile(b, sourceFile(repository, n), fmt.Sprintf("// file %d\n", n%1000))
		require.NoError(b, os.Chtimes(sourceFile(repository, n), earlier, earlier))
	}
	s.Git(b, repository, "add", ".")
	s.Git(b, repository, "-c", "gc.auto=0", "commit", "--quiet", "--message=Files")
	return repository
}

// timeTurn has the scripted CLI say when it got a message, and edits ten files while it waits.
// It returns how long the message took to get there, and how long the result took once the agent could give it.
func timeTurn(b *testing.B, s *testkit.Server, id, cwd string, round int) (prompt, result time.Duration) {
	gate := filepath.Join(s.Dir, fmt.Sprint("gate-", id, round))
	sent := time.Now()
	message := s.Send(id, fmt.Sprintf("tick 1 1ns\ntouch %s.reached\nawait %[1]s", gate))
	testkit.WaitForFile(b, gate+".reached")
	for n := range 10 {
		testkit.WriteFile(b, sourceFile(cwd, n*97), fmt.Sprintf("// round %d\n", round))
	}
	testkit.WriteFile(b, gate, "")
	released := time.Now()
	s.WaitResult(id, message)
	result = time.Since(released)

	texts := s.Events(id).OfType("text")
	_, digits, _ := strings.Cut(texts[len(texts)-1].Text.String(), "sent at ")
	digits, _, _ = strings.Cut(digits, ";")
	arrived, err := strconv.ParseInt(digits, 10, 64)
	require.NoError(b, err)
	return time.Unix(0, arrived).Sub(sent), result
}

// timeSnapshots returns what snapshots add to the two ends of a turn in a repository, and the time of git status there.
// Its baseline is the same turn outside any repository.
func timeSnapshots(b *testing.B, files int) (prompt, result, status time.Duration) {
	const rounds = 11
	s := testkit.StartWithScripted(b)
	repository := repositoryOf(b, s, files)
	inside, outside := s.NewBlock(testkit.JSON{"agent": "claude", "cwd": repository}), s.NewBlock(testkit.JSON{"agent": "claude"})
	var prompts, results, statuses []time.Duration
	for round := range rounds {
		barePrompt, bareResult := timeTurn(b, s, outside, s.Work, round)
		prompt, result := timeTurn(b, s, inside, repository, round)
		prompts, results = append(prompts, prompt-barePrompt), append(results, result-bareResult)
		require.Equal(b, 10, s.Turns(inside)[round].Changes.Files)

		s.Get("/blocks/" + inside + "/git").Expect(http.StatusOK) // which waits for the summary that follows a turn
		began := time.Now()
		s.Git(b, repository, "status")
		statuses = append(statuses, time.Since(began))
	}
	return middle(prompts), middle(results), middle(statuses)
}

func BenchmarkSnapshot(b *testing.B) {
	prompt, result, status := timeSnapshots(b, 50_000)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(status.Seconds()*1000, "git-status-ms")
	b.ReportMetric(float64(prompt)/float64(status), "first-x-git")
	b.ReportMetric(float64(result)/float64(status), "second-x-git")
}

func BenchmarkSnapshotDelay(b *testing.B) {
	prompt, result, _ := timeSnapshots(b, 1000)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(prompt.Seconds()*1000, "prompt-added-ms")
	b.ReportMetric(result.Seconds()*1000, "result-added-ms")
}

func diskUnder(dir string) (bytes int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // a file may go into a pack meanwhile
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return bytes
}

// cpuWithChildren returns the clock ticks that a process has used, with those of the commands that it has run to their end.
func cpuWithChildren(b *testing.B, pid int) (ticks float64) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(b, err)
	_, afterName, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(afterName)[11:15] { // utime, stime, cutime and cstime
		used, err := strconv.ParseFloat(field, 64)
		require.NoError(b, err)
		ticks += used
	}
	return ticks
}

// editAndRewind has each turn change one line in one of 20 files of 2,000 lines. It reports the most disk that the store took,
// the time of a rewind of all turns but one, and the CPU of the last turns against that of the first in which every file has changed.
func editAndRewind(b *testing.B, turns int) {
	const files, lines, sample = 20, 2000, 40
	s := testkit.StartServer(b)
	repository := repositoryOf(b, s, 1000)
	random := rand.New(rand.NewPCG(1, 2))
	for n := range files {
		var text strings.Builder
		for line := range lines {
			fmt.Fprintf(&text, "\tvalue%d := compute(%d, options)\n", line, random.IntN(1e6))
		}
		testkit.WriteFile(b, sourceFile(repository, n), text.String())
	}
	s.Git(b, repository, "commit", "--quiet", "--all", "--message=Longer files")
	id := s.NewBlock(testkit.JSON{"agent": "demo", "cwd": repository, "permission_mode": "bypass"})

	var peak int64
	var used []float64 // by the end of each turn
	for turn := range turns {
		s.Ask(id, fmt.Sprintf("run sed -i '%ds/options/turn%d/' %s", turn+1, turn, sourceFile(repository, turn%files)))
		used = append(used, cpuWithChildren(b, s.PID()))
		peak = max(peak, diskUnder(filepath.Join(s.DataDir, "snapshots")))
	}
	began := time.Now()
	s.Post("/blocks/"+id+"/rewind", testkit.JSON{"before_turn": 2}).Expect(http.StatusOK)
	b.ReportMetric(time.Since(began).Seconds()*1000, "rewind-ms")
	require.Contains(b, s.Git(b, repository, "diff", "--shortstat"), "1 file changed, 1 insertion")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(peak)/(1<<20), "MiB")
	b.ReportMetric((used[turns-1]-used[turns-1-sample])/(used[files+sample]-used[files]), "cpu-x-first-turns")
}

func BenchmarkSnapshotDisk(b *testing.B) {
	for _, turns := range []int{100, 1000} {
		b.Run(strconv.Itoa(turns), func(b *testing.B) { editAndRewind(b, turns) })
	}
}
