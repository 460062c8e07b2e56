package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/format"
)

// notices has the columns that each sentence is about. A tally keeps few sentences, so columns share one.
type notices []notice

type notice struct {
	text    string
	columns []string
}

func (all *notices) add(column, text string) {
	i := slices.IndexFunc(*all, func(n notice) bool { return n.text == text })
	if i < 0 {
		i = len(*all)
		*all = append(*all, notice{text: text})
	}
	(*all)[i].columns = append((*all)[i].columns, column)
}

func (all notices) report(tally *format.Tally) {
	const maxNamed = 3
	for _, n := range all {
		var names []string
		for _, name := range n.columns[:min(len(n.columns), maxNamed)] {
			names = append(names, fmt.Sprintf("%.50q", name))
		}
		subject := "column " + names[0]
		if len(names) > 1 {
			subject = "columns " + strings.Join(names, ", ")
		}
		if more := len(n.columns) - len(names); more > 0 {
			subject += fmt.Sprintf(" and %d more", more)
		}
		tally.AddNotice(subject + ": " + n.text)
	}
}
