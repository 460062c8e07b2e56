package cli

import (
	"encoding"
	"fmt"
	"strconv"
)

// text is a flag for a size or a duration.
type text struct {
	value interface {
		encoding.TextMarshaler
		encoding.TextUnmarshaler
	}
}

func (t text) Set(s string) error { return t.value.UnmarshalText([]byte(s)) }
func (text) Type() string         { return "text" }

func (t text) String() string {
	s, _ := t.value.MarshalText() // neither type fails
	return string(s)
}

// positive is a flag for a count. In the settings 0 means the default, which nobody who types 0 expects.
type positive struct{ n *int }

func (positive) Type() string     { return "int" }
func (p positive) String() string { return strconv.Itoa(*p.n) }

func (p positive) Set(s string) (err error) {
	if *p.n, err = strconv.Atoi(s); err != nil || *p.n < 1 {
		return fmt.Errorf("it must be a whole number of at least 1")
	}
	return nil
}
