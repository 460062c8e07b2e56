package toolmeta

import (
	"encoding/json"
	"strings"
)

// jsonObject is a JSON object of which some members are edited, while the others keep their digits and their order.
type jsonObject map[string]json.RawMessage

// parseObject returns nil for anything else.
func parseObject(text []byte) jsonObject { return decodeJSON[jsonObject](text) }

// decodeJSON returns the zero value if the text is absent, or of another type.
func decodeJSON[T any](text []byte) T {
	var value, zero T
	if json.Unmarshal(text, &value) != nil {
		return zero
	}
	return value
}

// encodeJSON takes only values that were decoded from JSON, or are made of strings and finite numbers.
func encodeJSON(value any) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// canonical is the same for objects that differ only in spacing, escapes and the order of members.
func (o jsonObject) canonical() string {
	decoder := json.NewDecoder(strings.NewReader(string(encodeJSON(o))))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value) // it was just encoded
	return string(encodeJSON(value))
}
