package batchfile

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
)

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(data)
}

func utf16(t testing.TB, text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestSavedFormsGiveTheSameItems(t *testing.T) {
	want := []runspec.Item{
		{Key: "a", Spec: runspec.Spec{Prompt: "Name a café in Paris", Model: "small", Retries: new(1)}},
		{Key: "b", Spec: runspec.Spec{Prompt: "Add 1, 2 and 3"}},
		{Key: "c", Spec: runspec.Spec{Prompt: `Quote "this"`, Model: "large", Retries: new(2)}},
	}
	csv, jsonl := sample(t, "prompts.csv"), sample(t, "prompts.jsonl")
	head, body, _ := strings.Cut(csv, "\n")
	semicolons := "key;prompt;model;retries\na;Name a café in Paris;small;1\nb;Add 1, 2 and 3;;\nc;Quote \"this\";large;2"
	files := map[string]string{
		"semicolons":      semicolons,
		"tabs":            strings.ReplaceAll(semicolons, ";", "\t"),
		"data frame":      strings.ReplaceAll(csv, ",1\n", ",1.0\n"),
		"sep line":        "sep=;\n" + semicolons,
		"header case":     " Key , PROMPT,\u00a0Model ,\"Retries\"\n" + body,
		"title":           "\"Spring\" prompts, 2026\n,,,\n" + csv,
		"blank rows":      head + "\n\n,,,\n" + body + " , ,,\n\n",
		"empty columns":   strings.ReplaceAll(csv, "\n", ",,\n"),
		"repeated header": strings.Replace(csv, "\nc,", "\n\uFEFF"+head+"\nc,", 1),
		"array":           "[\n" + strings.ReplaceAll(strings.TrimSpace(jsonl), "\n", ",\n") + "\n]\n",
		"indented":        strings.ReplaceAll(jsonl, `{"`, "\n{\n  \""),
	}
	for format, text := range map[string]string{"csv": csv, "jsonl": jsonl} {
		files[format] = text
		files[format+" BOM and CRLF"] = "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
		files[format+" CR"] = strings.ReplaceAll(text, "\n", "\r")
		files[format+" UTF-16LE"] = utf16(t, text, unicode.LittleEndian, unicode.UseBOM)
		files[format+" UTF-16BE, no BOM"] = utf16(t, text, unicode.BigEndian, unicode.IgnoreBOM)
	}
	for name, text := range files {
		file, err := Parse("", []byte(text), "")
		require.NoError(t, err, name)
		require.Equal(t, want, file.Items, name)
	}
}

func TestPromptsAndKeys(t *testing.T) {
	for _, c := range []struct {
		text, template string
		want           []string
	}{
		{sample(t, "tickets.csv"), "{{ Title }}: {{notes}}", []string{
			`T-1=Login fails for Zoë: Says "denied", twice`, "T-2=Slow search, sometimes: Two\nlines", "T-3=Typo in the footer; minor: ",
		}},
		{"a,b\n{{b}},x\n", `{{a}} as {{"b": 1}}`, []string{`={{b}} as {{"b": 1}}`}},
		{"Car Model,model\nT,never an option\n", "{{car_model}}", []string{"=T"}},
		{`{"id":12345678901234567890,"n":1.50,"tags":["x"]}`, "{{n}} {{tags}}", []string{`12345678901234567890=1.50 ["x"]`}},
		{"prompt\nOne, two; three\n\"Four\"\n", "", []string{"=One, two; three", "=Four"}},
		{"id,title\n1,Title\n2,\"x\n\ntitle\n\"\n\nid,title\n", "{{title}}", []string{"1=Title", "2=x\n\ntitle"}},
		{"id,prompt\n1,a\n1,b\n", "", []string{"=a", "=b"}},
	} {
		file, err := Parse("", []byte(c.text), c.template)
		require.NoError(t, err)
		var got []string
		for _, item := range file.Items {
			require.Empty(t, item.Model)
			got = append(got, item.Key+"="+item.Prompt)
		}
		require.Equal(t, c.want, got)
	}
}

func TestDataIsWhatSetsNoOption(t *testing.T) {
	const numbers = `{"n":1.50,"big":12345678901234567890,"text":"007","list":[1e3,null]}`
	for _, c := range []struct{ text, template, want string }{
		{numbers, "{{n}}", numbers},
		{`{"prompt":"a","data":` + numbers + `}`, "", numbers},
		{"prompt,model,Setup,Zip Code\na,small,make,007\n", "", `{"setup":"make","zip_code":"007"}`},
		{"task,model,code\r\n a ,T,\"  x\r\n\"\r\n", "{{task}}", `{"code":"  x\n","model":"T","task":"a"}`},
		{"key,prompt\nk,a\n", "", ""},
	} {
		file, err := Parse("", []byte(c.text), c.template)
		require.NoError(t, err)
		require.Equal(t, c.want, string(file.Items[0].Data))
		require.Empty(t, file.Items[0].Setup)
	}
}

func TestColumnsThatWouldOutgrowABatchAreLeftOutAsTheyAreRead(t *testing.T) {
	const rows = 10_000 // which with their header would be 2 GB
	text := "prompt," + strings.Repeat("x", 200_000) + "\n" + strings.Repeat("hello,\n", rows)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	file, err := Parse("wide.csv", []byte(text), "")
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	require.True(t, file.DataDropped)
	require.Len(t, file.Items, rows)
	require.Nil(t, file.Items[0].Data)
	require.Nil(t, file.Items[rows-1].Data)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<30))
}

func TestTextHasOnePromptALine(t *testing.T) {
	const list = "Add 1, 2 and 3\n\n\"Quote\" this; twice \n"
	for _, c := range []struct {
		text, template string
		want           []string
	}{
		{list, "", []string{"Add 1, 2 and 3", `"Quote" this; twice`}},
		{utf16(t, strings.ReplaceAll(list, "\n", "\r\n"), unicode.LittleEndian, unicode.UseBOM), "", []string{"Add 1, 2 and 3", `"Quote" this; twice`}},
		{"one\ntwo", "Say {{prompt}}", []string{"Say one", "Say two"}},
		{"key\tprompt\na\tone\n", "", []string{"one"}},
		{"title\none\n", "Say {{title}}", []string{"Say one"}},
	} {
		file, err := Parse("Prompts.TXT", []byte(c.text), c.template)
		require.NoError(t, err)
		var got []string
		for _, item := range file.Items {
			got = append(got, item.Prompt)
		}
		require.Equal(t, c.want, got)
	}
	_, err := Parse("sheet.txt", []byte("id\ttitle\n1\tx\n"), "")
	require.ErrorContains(t, err, `there is no column "prompt"`)
}

func TestRefusalsGiveLineAndCause(t *testing.T) {
	for _, c := range [][3]string{
		{"", "", "the file is empty"},
		{"prompt\n", "", "no items"},
		{"PK\x03\x04", "", "workbook"},
		{"prompt\nok\ncaf\xe9\n", "", "line 3: the text is not UTF-8"},
		{"Report\nid,title\n1,x\n", "", `line 2: there is no column "prompt" among "id", "title"`},
		{"id,title\n1,x\n", "{{titel}}", `line 1: there is no column "titel"`},
		{"id,title\n1,x\n", "Summarise", "names no column"},
		{"id,title\n1,\n", "{{title}}", `line 2: there is nothing under "title"`},
		{"Prompt\nkey;prompt\na;x\n", "", "line 2: both this and line 1 could be the header"},
		{"Title,Spring export\nBy,Ann\n,\nid,title\n1,x\n", "{{title}}", "line 4: both this and line 1 could be the header"},
		{"prompt,Prompt\na,b\n", "", `line 1: two columns are named "prompt"`},
		{"key,prompt\na,\"x\ny\"\nb,one, two\n", "", "line 4: there are 3 cells"},
		{"key,prompt,\nb,one, two\n", "", "line 2: there are 3 cells"},
		{"key,prompt\na,\"open\nb,next\n", "", "line 2: a quote is opened"},
		{"key,prompt\na,\"open\nb,\"next\"\n", "", "line 2: "},
		{"key,prompt\na,x\nb,\n", "", "line 3: prompt: is empty"},
		{"key,prompt\na,x\n\na,y\n", "", `line 4: the key "a" is already used on line 2`},
		{"prompt,timeout\nx,90\n", "", "line 2: timeout: must be a positive duration"},
		{"prompt,retries\nx,1.5\n", "", "line 2: retries: must be a whole number"},
		{"prompt;max_cost_usd\nx;0,5\n", "", "line 2: max_cost_usd"},
		{"{\"prompt\":\"a\"}\n\n{\"promt\":\"b\"}\n", "", `line 3: unknown field "promt"`},
		{"{\"prompt\":\"a\"}\n{\"prompt\":7}\n", "", "line 2: prompt: must be a string"},
		{"{\"prompt\":\"a\"}\n{\"prompt\":\"b\"\n{\"prompt\":\"c\"}\n", "", "line 2: this item is not valid JSON"},
		{"{\"prompt\":\"a\"}\n{\"prompt\":\"b", "", "line 2: the file ends"},
		{"{\"prompt\":\"a\"}\n}\n{\"prompt\":\"b\"}", "", "line 2: "},
		{"{\"a\":1}\n{\"b\":1}\n", "{{a}}", `line 2: there is no "a"`},
		{"t\n" + strings.Repeat("x\n", runspec.MaxItems+1), "{{t}}", "at most 100000 items"},
	} {
		_, err := Parse("", []byte(c[0]), c[1])
		require.ErrorContains(t, err, c[2])
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample(f, "prompts.csv")), "")
	f.Add([]byte(sample(f, "prompts.jsonl")), "")
	f.Add([]byte(`[{"a":1},{"a":"x"}]`), "{{a}}")
	f.Add([]byte(utf16(f, sample(f, "tickets.csv"), unicode.LittleEndian, unicode.UseBOM)), "Fix {{title}}")
	f.Fuzz(func(t *testing.T, data []byte, prompt string) {
		file, err := Parse("", data, prompt)
		if err != nil {
			require.True(t, fault.Is(err, fault.Invalid) || fault.Is(err, fault.TooLarge), "%v", err)
			return
		}
		require.NotEmpty(t, file.Items)
		for _, item := range file.Items {
			require.NoError(t, item.Check())
			require.True(t, utf8.ValidString(item.Prompt) || !utf8.ValidString(prompt))
		}
	})
}
