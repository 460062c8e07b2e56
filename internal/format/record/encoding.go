package record

import (
	"golang.org/x/text/encoding/htmlindex"

	"github.com/millrace-io/millrace/internal/base/fault"
)

// CheckEncoding refuses an --encoding that is not known. An empty name stands for UTF-8.
func CheckEncoding(name string) error {
	if name == "" {
		return nil
	}
	if _, err := htmlindex.Get(name); err != nil {
		return fault.Settingsf("the encoding %q is not known: --encoding takes names such as utf-8, utf-16le, windows-1252 and shift_jis", name)
	}
	return nil
}
