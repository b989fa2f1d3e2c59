package event

import "time"

// Window is a span of time in which an account may use only so much.
type Window struct {
	Name     string     `json:"window" doc:"Such as five_hour or seven_day. One that counts a single model has that in its name."`
	Used     float64    `json:"used" minimum:"0" maximum:"1"`
	ResetsAt *time.Time `json:"resets_at" doc:"Null if the agent did not say."`
}

// Meter is a window as a CLI last reported it.
type Meter struct {
	Window
	ReportedAt time.Time `json:"reported_at" doc:"It may have changed since, or been reset."`
}
