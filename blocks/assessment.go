package blocks

import "github.com/belay/belay/internal/event"

// Assessment is the last part of a run's attempt: its agent has gone, and its patch is kept and its checks are run.
type Assessment struct {
	// Started says that the agent had a process.
	Started bool `json:"started,omitempty"`
	// Delay is what held the turn up when it ended.
	Delay *event.Reason `json:"delay,omitempty"`
}

// BeginAssessment keeps a run under way although its turn has ended.
func (b *Block) BeginAssessment(a Assessment) { b.Private.Assessing, b.Private.HasPatch = &a, false }

// SetHasPatch says whether what the latest attempt changed is stored.
func (b *Block) SetHasPatch(has bool) { b.Private.HasPatch = has }

// EndAssessment adds a grade to the attempt's result.
func (b *Block) EndAssessment(grade event.Grade) {
	result := *b.Result
	result.Grade = grade
	b.Result, b.Private.Assessing, b.Private.Delay = &result, nil, nil
}

// MakeJudge makes a new run the judge of another. It is archived from the start, and whatever befalls it is told by that one.
func (b *Block) MakeJudge(of *Block) {
	b.Private.Judges, b.Private.NameGiven, b.Archived, b.Project = of.ID, false, true, of.Project
}

// IsJudge reports whether the block grades another.
func (b *Block) IsJudge() bool { return b.Private.Judges != "" }
