package ledger

import "encoding/json"

// KeepUnknownFields adds to [Entry.Extra] the fields that the entry's stored JSON has, and that decoding has dropped.
func (e *Entry) KeepUnknownFields(stored []byte) error {
	var unknown map[string]json.RawMessage
	if err := json.Unmarshal(stored, &unknown); err != nil {
		return err
	}
	encoded, err := json.Marshal(e)
	if err != nil {
		return err
	}
	var known map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &known); err != nil {
		return err
	}
	for name := range known {
		delete(unknown, name)
	}
	if len(unknown) == 0 {
		return nil
	}
	if e.Extra != "" {
		if err := json.Unmarshal([]byte(e.Extra), &unknown); err != nil { // adds to the map
			return err
		}
	}
	extra, err := json.Marshal(unknown)
	e.Extra = string(extra)
	return err
}
