package schema

import (
	"strings"
)

// Override gives one column, or one field of a struct, a type.
type Override struct {
	Path []string
	Type Type
}

// ParseOverrides reads a list such as "zip STRING, price.amount DECIMAL(10,2)". No text gives none.
func ParseOverrides(text string) ([]Override, error) {
	p := &ddlParser{rest: text}
	p.next()
	var overrides []Override
	for p.token != "" {
		path := []string{p.name()}
		for p.skip(".") {
			path = append(path, p.name())
		}
		p.skip(":")
		overrides = append(overrides, Override{Path: path, Type: p.typ(0)})
		if p.token != "" {
			p.expect(",")
		}
	}
	return overrides, p.err
}

func (p *ddlParser) name() string {
	name := p.token
	if len(name) > 2 && name[0] == '`' {
		name = strings.ReplaceAll(name[1:len(name)-1], "``", "`")
	} else if !ddlWord.MatchString(name) {
		p.fail("a column's name")
	}
	p.next()
	return name
}
