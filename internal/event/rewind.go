package event

// The outcomes of the dividers that carry a Rewind.
const (
	DividerRewound      Outcome = "rewound"
	DividerRewindUndone Outcome = "rewind_undone"
)

// Rewind is what a rewind took back.
type Rewind struct {
	BeforeTurn   int64 `json:"before_turn"`
	Conversation bool  `json:"conversation" doc:"The events from first_seq up to the divider rewound are dropped, unless that rewind is undone."`
	Files        bool  `json:"files"`
	FirstSeq     int64 `json:"first_seq" doc:"The first event of before_turn."`
	Undoes       int64 `json:"undoes,omitempty" doc:"rewind_undone: the seq of the divider rewound."`
}
