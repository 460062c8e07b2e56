package pipeline

import (
	"errors"

	"go.yaml.in/yaml/v3"
)

// noHeader is the [Compact.HeaderLines] of files that are known to have no header, since 0 means the default.
const noHeader = -1

// markNoHeader tells "header_lines: 0" from a key that was left out, in settings that were decoded from a document.
func (s *Settings) markNoHeader(document *yaml.Node) error {
	var given struct {
		Tables []*struct {
			Compact struct {
				HeaderLines *int `yaml:"header_lines"`
			} `yaml:"compact"`
		} `yaml:"tables"`
	}
	if err := document.Decode(&given); err != nil {
		return err
	}
	tables := s.Tables
	for _, t := range given.Tables {
		if t == nil { // an empty item, which the settings do not have
			continue
		}
		lines := t.Compact.HeaderLines
		switch {
		case lines == nil:
		case *lines < 0:
			return errors.New("header_lines cannot be negative: 0 says that the files have no header")
		case *lines == 0:
			tables[0].Compact.HeaderLines = noHeader
		}
		tables = tables[1:]
	}
	return nil
}
