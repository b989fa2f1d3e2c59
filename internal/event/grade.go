package event

// Verdict says whether a run passed its checks.
type Verdict string

// The verdicts.
const (
	Pass Verdict = "pass"
	Fail Verdict = "fail"
)

// Grade is how a run with checks did. It is zero for any other block.
type Grade struct {
	Verdict    *Verdict      `json:"verdict" required:"false" enum:"pass,fail" doc:"Null unless it has checks and could be graded."`
	Checks     []CheckResult `json:"checks,omitempty"`
	JudgeUsage *Usage        `json:"judge_usage,omitempty" doc:"What its judges spent, which is not in its own usage."`
}

// CheckResult is how one check went.
type CheckResult struct {
	Name   string `json:"name"`
	Passed *bool  `json:"passed" doc:"Null if the check itself failed to work."`
	Output string `json:"output"`
}
