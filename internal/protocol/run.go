package protocol

// RunState is what every kind of run carries through continue-as-new.
type RunState struct {
	View       View `json:"view,omitzero"`
	NeedsSweep bool `json:"untidy,omitempty"` // it may have left something in staging
}

// RunOutcome is what the result of every kind of run says of its end.
type RunOutcome struct {
	Summary string `json:"summary,omitempty"` // once it has ended
	Paused  bool   `json:"paused,omitempty"`  // it ended early, or never began, because the table is paused
	Stopped string `json:"stopped,omitempty"` // why it could not finish
}
