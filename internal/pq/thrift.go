package pq

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/thrift/lib/go/thrift"
)

// This file reads what the Parquet library does not show: a footer's own bytes, and the checksums of pages.

// The numbers of fields in parquet.thrift.
const (
	footerSchema = 2

	pageType       = 1
	pageSize       = 2
	pageStoredSize = 3
	pageChecksum   = 4
	pageData       = 5
	pageDictionary = 7
	pageDataV2     = 8

	headerValues     = 1 // in each of the last three
	dataDefEncoding  = 3
	dataRepEncoding  = 4
	dictionaryPageID = 2 // the page type
)

// eachField walks a struct. visit reports whether it has read the field's value.
func eachField(p *thrift.TCompactProtocol, visit func(id int16, kind thrift.TType) (bool, error)) error {
	ctx := context.Background()
	_, err := p.ReadStructBegin(ctx)
	for err == nil {
		var kind thrift.TType
		var id int16
		var read bool
		if _, kind, id, err = p.ReadFieldBegin(ctx); err != nil || kind == thrift.STOP {
			break
		}
		if read, err = visit(id, kind); err == nil && !read {
			err = p.Skip(ctx, kind)
		}
	}
	if err != nil {
		return err
	}
	return p.ReadStructEnd(ctx)
}

// schemaSpan finds the schema in a footer.
func schemaSpan(footer []byte) (from, to int, err error) {
	in := thrift.NewTMemoryBufferLen(len(footer))
	in.Write(footer)
	p := thrift.NewTCompactProtocolConf(in, nil)
	found := errors.New("found")
	err = eachField(p, func(id int16, kind thrift.TType) (bool, error) {
		if id != footerSchema {
			return false, nil
		}
		from = len(footer) - in.Len()
		if err := p.Skip(context.Background(), kind); err != nil {
			return true, err
		}
		to = len(footer) - in.Len()
		return true, found
	})
	if !errors.Is(err, found) {
		return 0, 0, errors.Join(errors.New("its footer has no schema"), err)
	}
	return from, to, nil
}

// numbers holds a struct's 32-bit fields by their number.
type numbers struct {
	value [pageDataV2 + 1]int32
	set   [pageDataV2 + 1]bool
}

// read also reads the structs in a page's header into inner, if there is one.
func (n *numbers) read(p *thrift.TCompactProtocol, inner *numbers) error {
	return eachField(p, func(id int16, kind thrift.TType) (_ bool, err error) {
		switch {
		case kind == thrift.I32 && id >= 0 && int(id) < len(n.value):
			n.value[id], err = p.ReadI32(context.Background())
			n.set[id] = true
			return true, err
		case kind == thrift.STRUCT && inner != nil && (id == pageData || id == pageDictionary || id == pageDataV2):
			n.set[id] = true
			return true, inner.read(p, nil)
		}
		return false, nil
	})
}

// checkPages refuses a column chunk that the library would misread in silence: it checks no checksum, takes the bits
// of the oldest level encoding in the wrong order, and allocates whatever a dictionary claims to need.
// It returns the size of a value in the page whose values are the largest.
func checkPages(in *bufio.Reader, l *leaf, levels int64) (widest int64, _ error) {
	p := thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: in}, nil)
	for page := 1; levels > 0; page++ {
		var head, inner numbers
		if err := head.read(p, &inner); err != nil {
			return 0, fmt.Errorf("the header of page %d is damaged: %w", page, err)
		}
		count, bitPacked := inner.value[headerValues], int32(parquet.Encodings.BitPacked)
		switch {
		case count < 0, head.value[pageStoredSize] < 0, head.value[pageType] == dictionaryPageID && count > head.value[pageSize]:
			return 0, fmt.Errorf("the header of page %d is damaged", page)
		case head.set[pageData] && (l.maxDef > 0 && inner.value[dataDefEncoding] == bitPacked ||
			l.maxRep > 0 && inner.value[dataRepEncoding] == bitPacked):
			return 0, errors.New("its levels have the obsolete encoding BIT_PACKED")
		case head.set[pageData], head.set[pageDataV2]:
			levels -= int64(count)
		}
		if err := checkBody(in, head); err != nil {
			return 0, fmt.Errorf("page %d %w", page, err)
		}
		widest = max(widest, int64(head.value[pageSize]/max(count, 1)))
	}
	if levels < 0 {
		return 0, errUneven
	}
	return widest, nil
}

func checkBody(in *bufio.Reader, head numbers) error {
	var sum uint32
	for left := int(head.value[pageStoredSize]); left > 0; {
		part, _ := in.Peek(min(left, in.Size()))
		if len(part) == 0 {
			return fmt.Errorf("is cut short: %w", io.ErrUnexpectedEOF)
		}
		if head.set[pageChecksum] {
			sum = crc32.Update(sum, crc32.IEEETable, part)
		}
		left -= len(part)
		_, _ = in.Discard(len(part)) // it is in the buffer
	}
	if sum != uint32(head.value[pageChecksum]) {
		return errors.New("does not match its checksum")
	}
	return nil
}
