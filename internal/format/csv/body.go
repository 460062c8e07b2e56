package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
)

// body finds a file's rows of data. It is a [record.Splitter].
type body struct {
	records *splitter
	layout  *layout
	notice  func(string)
	cutter  cutter
	size    int64 // of the records that nextCells has read

	// These serve to notice a header among the rows.
	positions map[string]int // of the header's names, folded
	starts    prefixSet

	noticedJoinedLines bool
}

func newBody(text io.Reader, l *layout, bounds limits.Limits, notice func(string)) *body {
	b := &body{
		records:   newSplitter(text, l.dialect, bounds),
		layout:    l,
		notice:    notice,
		cutter:    cutter{dialect: l.dialect},
		positions: map[string]int{},
	}
	if l.named == 1 && l.shape.typedColumns() == 0 {
		return b // in a single column of words, the header's may be a value too
	}
	for i, c := range l.header.cells {
		b.positions[fold(nameOf(c))] = i
		b.starts.add(c.text)
	}
	delete(b.positions, "")
	return b
}

func ignoreNotice(string) {}

// Next implements [record.Splitter].
func (b *body) Next() ([]byte, int64, error) {
	for {
		record, line, err := b.records.next()
		if err != nil {
			return nil, 0, err
		}
		if line < b.layout.bodyLine {
			continue
		}
		if b.mayBeHeader(record) {
			repeats, err := b.repeatsHeader(record, line)
			if err != nil {
				return nil, 0, err
			}
			if repeats {
				b.notice("the header is repeated among the rows, as in files that were joined; those lines were passed over")
				continue
			}
		}
		if b.records.spansLines || b.records.isLast {
			b.noticeOddities(record, line)
		}
		return record, line, nil
	}
}

// nextCells returns the cells of the next row that has as many as it should, and its line. After the last it returns nil.
func (b *body) nextCells() ([]cell, int64, error) {
	for {
		record, line, err := b.Next()
		if errors.Is(err, io.EOF) {
			return nil, 0, nil
		}
		if err != nil {
			return nil, 0, err
		}
		b.size += int64(len(record))
		if b.layout.cut(&b.cutter, record) == nil {
			return b.cutter.cells, line, nil
		}
	}
}

// mayBeHeader is a quick test that few rows of data pass: the first cell that is not empty is one of the header's names.
func (b *body) mayBeHeader(record []byte) bool {
	start := 0
	for start < len(record) && (record[start] == b.layout.quote || record[start] == b.layout.delimiter || record[start] == ' ') {
		start++
	}
	record = record[start:]
	if !b.starts.has(record) {
		return false
	}
	end := 0
	for end < len(record) && record[end] != b.layout.delimiter && record[end] != b.layout.quote {
		end++
	}
	_, isName := b.positions[fold(nameOf(cell{text: record[:end]}))]
	return isName || bytes.HasSuffix(b.layout.header.text, record)
}

// repeatsHeader reports whether a record is the header again. Another header is a fault, since the cells of the rows below it
// would go to the wrong columns.
func (b *body) repeatsHeader(record []byte, line int64) (bool, error) {
	if _, err := b.cutter.cut(record, maxColumns); err != nil {
		return false, nil //nolint:nilerr // the decoder makes it a bad record
	}
	header := b.layout.header.cells
	r := row{cells: b.cutter.cells}
	inPlace := 0
	found := map[string]bool{}
	for i, c := range r.cells {
		name := fold(nameOf(c))
		if _, isName := b.positions[name]; isName {
			found[name] = true
		}
		if i < len(header) && name != "" && name == fold(nameOf(header[i])) {
			inPlace++
		}
	}
	if inPlace == r.filled() && inPlace == b.layout.header.filled() {
		return true, nil
	}
	isWhole := len(found) == len(b.positions) || len(found) == r.filled() && len(r.cells) != b.layout.width
	if len(found) > 1 && isWhole || len(found) > 2 && 4*len(found) >= 3*r.filled() {
		return false, faultAt(line, fault.Corrupt, "%.80q is a second header, with other columns than the first: "+
			"put the rows below it in a file of their own", record)
	}
	return false, nil
}

var totalLabel = regexp.MustCompile(`(?i)^[\s",;|]*((?:grand )?totals?|summe|sum|gesamt):?\s*(?:[",;|\t]|$)`)

// noticeOddities tells of a row that is sound, but may not be meant as one.
func (b *body) noticeOddities(record []byte, line int64) {
	if b.records.spansLines && !b.noticedJoinedLines && b.looksLikeSeveralRows(record) {
		b.noticedJoinedLines = true
		b.notice(fmt.Sprintf("a quoted cell of line %d goes on over lines that look like rows: if its quotes are plain text, "+
			"use --quote none", line))
	}
	if !b.records.isNearEnd() {
		return
	}
	if label := totalLabel.FindSubmatch(record); label != nil {
		b.notice(fmt.Sprintf("the last row starts with %q, and may hold totals; it was read like any other", label[1]))
	}
}

// looksLikeSeveralRows reports whether each line of a record has the delimiters of a whole row.
func (b *body) looksLikeSeveralRows(record []byte) bool {
	for line := range bytes.FieldsFuncSeq(record, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if bytes.Count(line, []byte{b.layout.delimiter}) < b.layout.width-1 {
			return false
		}
	}
	return b.layout.width > 1
}

// prefixSet knows texts by their first two bytes, in any letter case. It may take others for them.
type prefixSet [256][4]uint64

// foldByte gives all bytes outside ASCII one value, since a letter's cases may differ in any of them.
func foldByte(c byte) byte { return min(c|0x20, 0x80) }

func (p *prefixSet) add(text []byte) {
	text = trim(text)
	switch len(text) {
	case 0:
	case 1:
		p[foldByte(text[0])] = [4]uint64{1<<64 - 1, 1<<64 - 1, 1<<64 - 1}
	default:
		second := foldByte(text[1])
		p[foldByte(text[0])][second/64] |= 1 << (second % 64)
	}
}

func (p *prefixSet) has(text []byte) bool {
	if len(text) == 0 {
		return false
	}
	second := foldByte(text[min(1, len(text)-1)])
	return p[foldByte(text[0])][second/64]&(1<<(second%64)) != 0
}
