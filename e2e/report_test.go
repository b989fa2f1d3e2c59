package e2e

import (
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestArmsAreInterleavedReportedAndCompared(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	expects := []testkit.JSON{{"equals": "{{answer}}", "template": true}}
	request := testkit.JSON{
		"defaults": testkit.JSON{"agent": "demo", "checks": expects}, "repeats": 2,
		"arms": []testkit.JSON{{"name": "=strict"}, {"name": "lenient", "model": "other", "checks": []testkit.JSON{{"matches": "."}}}},
		"items": []testkit.JSON{
			{"key": "right", "prompt": "say 42", "data": testkit.JSON{"answer": 42}},
			{"key": "<wrong>\x01", "prompt": "say 41", "data": testkit.JSON{"answer": 42}},
		},
	}
	made := s.Post("/batches?wait=done", request).Expect(http.StatusOK)
	path := "/batches/" + made.Field("id").Str

	var order []string
	results := string(s.Get(path + "/results").Body)
	for line := range strings.Lines(results) {
		r := gjson.Parse(line)
		order = append(order, fmt.Sprint(r.Get("repeat"), r.Get("key").Str[:2], r.Get("arm").Str[:2], r.Get("verdict")))
		assert.Equal(t, "42", r.Get("data.answer").Raw)
		assert.EqualValues(t, 1, r.Get("attempts").Int())
	}
	assert.Equal(t, strings.Fields("1ri=spass 1rilepass 1<w=sfail 1<wlepass 2ri=spass 2rilepass 2<w=sfail 2<wlepass"), order)
	table, err := csv.NewReader(strings.NewReader(string(s.Get(path + "/results?format=csv").Body))).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"pass", "'=strict", "1", "demo"}, table[1][12:16])

	report := s.Get(path + "/report").Expect(http.StatusOK)
	assert.JSONEq(t, `[[2,4,0.5,{"1":0.5,"2":0.5}],[2,4,1,{"1":1,"2":1}]]`, report.Field("arms.#.[items,trials,pass_rate,pass_at_k]").Raw)
	assert.InDelta(t, 0.158, report.Field("arms.1.interval.0").Num, 0.001, "two items, however often they are repeated")
	assert.JSONEq(t, `["=strict","lenient",0.5,true,["<wrong>\u0001"],[]]`, report.Field("comparisons.0.[a,b,difference,within_noise,better,worse]").Raw)
	disputed := s.Get(path + "/grid?disagree=true").Expect(http.StatusOK)
	assert.Equal(t, `[1]`, disputed.Field("items.#.index").Raw)
	assert.Equal(t, table[7][1], disputed.Field("items.0.arms.0.finished.1.block_id").Str)

	var junit struct {
		Suites []struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
			Cases    []struct {
				Name string `xml:"name,attr"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	require.NoError(t, xml.Unmarshal(s.Get(path+"/report?format=junit").Body, &junit))
	assert.Equal(t, "[{4 2 [{right #1} {<wrong>\uFFFD #1} {right #2} {<wrong>\uFFFD #2}]}", strings.Split(fmt.Sprint(junit.Suites), " {4 0")[0])

	later := s.Post("/batches?wait=done", testkit.JSON{
		"defaults": testkit.JSON{"agent": "demo", "checks": []testkit.JSON{{"equals": "42"}}}, "arms": []testkit.JSON{{"name": "lenient"}},
		"items": []testkit.JSON{{"key": "new", "prompt": "say 42"}, {"key": "right", "prompt": "say 0"}},
	}).Expect(http.StatusOK).Field("id").Str
	against := s.Get("/batches/" + later + "/report?against=" + made.Field("id").Str).Expect(http.StatusOK)
	assert.JSONEq(t, `[["lenient",1,-1,["right"]]]`, against.Field("comparisons.#.[a,items,difference,worse]").Raw)

	testkit.WriteFile(t, filepath.Join(s.Work, "one.txt"), "say 42\n")
	output, status := s.Run("batch", "one.txt", "--arm", "demo", "--check", "true", "--against", made.Field("id").Str)
	assert.Equal(t, 2, status, output)
	assert.Contains(t, output, "no arm has the name")
	assert.Len(t, s.Get("/batches").Field("batches").Array(), 2)

	for field, bad := range map[string]struct {
		value any
		says  string
	}{
		"arms":     {[]testkit.JSON{{"name": "x", "agent": "nobody"}}, `items[0]: in the arm "x": agent`},
		"repeats":  {101, "repeats: must be from 1 to 100"},
		"items":    {[]testkit.JSON{{"prompt": "say 1", "data": testkit.JSON{"answer": 1}}, {"prompt": "say 2"}}, `items[1]: in the arm "=strict": checks[0]: there is no "answer"`},
		"defaults": {testkit.JSON{"checks": []testkit.JSON{{"matches": "("}}}, "items[0]"},
	} {
		changed := maps.Clone(request)
		changed[field] = bad.value
		assert.Contains(t, s.Post("/batches", changed).Problem(http.StatusUnprocessableEntity).Detail, bad.says)
	}
	request["repeats"], request["items"] = 100, slices.Repeat([]testkit.JSON{{"prompt": "say 1"}}, 501)
	assert.Contains(t, s.Post("/batches", request).Problem(http.StatusRequestEntityTooLarge).Detail, "make 100200 trials")
	s.Delete(path).Expect(http.StatusNoContent)
	var left int
	require.NoError(t, s.OpenDatabase().Get(&left, `SELECT count(*) FROM batch_trials WHERE batch_id != ?`, later))
	assert.Zero(t, left)
}

func TestAWaitEndsAtItsTimeoutAndTheWorkGoesOn(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	const brief = "?wait=true&timeout=50ms"
	hangs, id := testkit.JSON{"agent": "demo", "prompt": "hang"}, s.NewBlock(nil)
	s.Post("/blocks/"+id+"/messages?wait=true&timeout=soon", testkit.JSON{"text": "hang"}).Expect(http.StatusUnprocessableEntity)
	assert.Empty(t, s.Messages(id))

	message := s.Post("/blocks/"+id+"/messages"+brief, testkit.JSON{"text": "hang"}).Expect(http.StatusAccepted).Field("id").Str
	assert.NotEqual(t, "done", s.Get("/blocks/"+id+"/messages/"+message+brief).Expect(http.StatusAccepted).Field("state").Str)
	assert.Equal(t, id, s.Get("/blocks/"+id+brief).Expect(http.StatusAccepted).Field("id").Str)
	run := s.Post("/runs"+brief, hangs).Expect(http.StatusAccepted).Field("id").Str
	s.Get("/runs/" + run + brief).Expect(http.StatusAccepted)
	batch := s.Post("/batches"+brief, testkit.JSON{"items": []testkit.JSON{hangs}}).Expect(http.StatusAccepted).Field("id").Str
	assert.Equal(t, "running", s.Get("/batches/"+batch+brief).Expect(http.StatusAccepted).Field("state").Str)
	s.WaitState(run, "running")
	s.Control(run, "stop")
	s.Get("/runs/" + run + "?wait=true&timeout=0s").Expect(http.StatusOK)
}

func TestAStandaloneBatchIsTakenUpByTheSameCommand(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t) // which is never started
	checked, gate := filepath.Join(s.Dir, "checked"), filepath.Join(s.Dir, "gate")
	testkit.WriteFile(t, filepath.Join(s.Work, "tasks.csv"), "Word,Expected\none,one\ntwo,two\n$(three),other\n")
	check := fmt.Sprintf(`echo "$ITEM_WORD" >> %s; while [ "$ITEM_WORD" = two -a ! -e %s ]; do sleep 0.05; done; [ "$(cat)" = "$(cat want)" ]`, checked, gate)
	args := []string{
		"batch", "tasks.csv", "--standalone", "--agent", "demo", "--prompt", "say {{word}}", "--copy", "-j", "1",
		"--check", check, "--check-file", "want={{expected}}", "--min-pass", "0.7",
	}
	seen := func() []string {
		data, _ := os.ReadFile(checked)
		return strings.Fields(string(data))
	}

	first := s.Command(args...)
	require.NoError(t, first.Start())
	testkit.WaitFor(t, "the second check", func() bool { return len(seen()) == 2 })
	require.NoError(t, first.Process.Kill())
	_ = first.Wait()
	testkit.WriteFile(t, gate, "")
	output, status := s.Run(args...)
	assert.Equal(t, 1, status, output)
	assert.Regexp(t, `default +2 of 3 +66.7% +9.4% to 99.2%`, output)
	assert.Equal(t, []string{"one", "two", "two", "$(three)"}, seen())
	assert.NoDirExists(t, s.DataDir)

	output, status = s.Run("batch", "tasks.csv", "--standalone", "-a", "demo", "-p", "say {{word}}", "--copy", "--setup", "false", "--check", "true", "--min-pass", "0")
	assert.Equal(t, 5, status, output)
	output, status = s.Run("run", "--standalone", "-a", "demo", "say alone")
	assert.Equal(t, "0 alone\n", fmt.Sprint(status, " ", output))
}

func TestTheExampleComparesTwoRealCLIs(t *testing.T) {
	t.Parallel()
	model, s := mockmodel.Start(t), testkit.NewServer(t)
	s.Configure(s.UseEveryCLI(model.URL))
	require.NoError(t, os.Symlink(testkit.Binary(t), filepath.Join(s.Bin, "belay")))
	model.When("the sum of", mockmodel.Script("write solution.sh expr $1 + $2"))
	model.When("in capitals", mockmodel.Script("write solution.sh echo $1"))
	model.When("how many", mockmodel.Script("write solution.sh echo $#"))

	example := filepath.Join(testkit.Root(), "examples", "grading")
	output, err := s.Exec(t, filepath.Join(example, "compare.sh"), "--standalone", "--min-pass", "0.6").CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Regexp(t, `claude +2 of 3 .*\ncodex +2 of 3 .*\ncodex against claude: \+0.0 points .* within the noise`, string(output))
	assert.NoFileExists(t, filepath.Join(example, "solution.sh"))
}
