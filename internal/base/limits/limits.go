// Package limits holds the bounds on input that a user can change, and words the refusal of what is past one.
// docs/limits.md describes each.
package limits

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
)

// Limits travels with a job. A field that is 0 means its default.
type Limits struct {
	BlockSize        int64 `json:"blockSize,omitempty"`
	DecompressedSize int64 `json:"decompressedSize,omitempty"`
	Expansion        int64 `json:"expansion,omitempty"`
	WindowSize       int64 `json:"windowSize,omitempty"`
	RecordSize       int64 `json:"recordSize,omitempty"`
	RowSize          int64 `json:"rowSize,omitempty"`
	ValueSize        int64 `json:"valueSize,omitempty"`
	Items            int64 `json:"items,omitempty"`
	SchemaSize       int64 `json:"schemaSize,omitempty"`
	SchemaDepth      int64 `json:"schemaDepth,omitempty"`
	Partitions       int64 `json:"partitions,omitempty"`
}

// Flag names a limit.
type Flag string

// The flags, one for each field of [Limits].
const (
	BlockSize        Flag = "max-block-size"
	DecompressedSize Flag = "max-decompressed-size"
	Expansion        Flag = "max-expansion"
	WindowSize       Flag = "max-window-size"
	RecordSize       Flag = "max-record-size"
	RowSize          Flag = "max-row-size"
	ValueSize        Flag = "max-value-size"
	Items            Flag = "max-items"
	SchemaSize       Flag = "max-schema-size"
	SchemaDepth      Flag = "max-schema-depth"
	Partitions       Flag = "max-partitions"
)

// freeSize is what may be decompressed at any ratio: small inputs that repeat themselves are common, and harmless.
const freeSize = 512 << 20

type rule struct {
	flag        Flag
	value       *int64
	usual, most int64
}

// rules keeps a row within 1 GB, since Arrow's offsets have 32 bits, and a depth within Parquet's levels of 8 bits.
func (l *Limits) rules() []rule {
	return []rule{
		{BlockSize, &l.BlockSize, 16 << 30, 1 << 40},
		{DecompressedSize, &l.DecompressedSize, 256 << 30, 1 << 50},
		{Expansion, &l.Expansion, 200, 1 << 30},
		{WindowSize, &l.WindowSize, 128 << 20, 2 << 30},
		{RecordSize, &l.RecordSize, 64 << 20, 1 << 30},
		{RowSize, &l.RowSize, 160 << 20, 1 << 30},
		{ValueSize, &l.ValueSize, 128 << 20, 1 << 30},
		{Items, &l.Items, 100_000_000, 1 << 40},
		{SchemaSize, &l.SchemaSize, 4 << 20, 1 << 30},
		{SchemaDepth, &l.SchemaDepth, 100, 125},
		{Partitions, &l.Partitions, 100_000, 10_000_000},
	}
}

// Filled has the default in place of each 0.
func (l Limits) Filled() Limits {
	for _, r := range l.rules() {
		*r.value = cmp.Or(*r.value, r.usual)
	}
	return l
}

// Check refuses a limit that the decoders cannot keep to.
func (l Limits) Check() error {
	for _, r := range l.rules() {
		if *r.value < 0 || *r.value > r.most {
			return fmt.Errorf("%s must be above 0 and at most %s", r.flag, r.flag.spell(r.most))
		}
	}
	return nil
}

// Past is the fault of input that is past one of the limits. The format says what was found.
func (l Limits) Past(flag Flag, format string, args ...any) *fault.File {
	var limit int64
	for _, r := range l.rules() {
		if r.flag == flag {
			limit = cmp.Or(*r.value, r.usual)
		}
	}
	return fault.Filef(fault.Limit, "%s; the limit is %s, and --%s (%s) raises it",
		fmt.Sprintf(format, args...), flag.spell(limit), flag, strings.ReplaceAll(string(flag), "-", "_"))
}

// Decompressed is how many bytes some stored ones may become. The limits must be filled.
func (l Limits) Decompressed(stored int64) int64 {
	if stored > l.DecompressedSize/l.Expansion {
		return l.DecompressedSize
	}
	return min(max(stored*l.Expansion, freeSize), l.DecompressedSize)
}

// PastDecompressed is the fault of stored bytes that become more than [Limits.Decompressed].
func (l Limits) PastDecompressed(what string, stored int64) *fault.File {
	most := l.Decompressed(stored)
	if most == l.DecompressedSize {
		return l.Past(DecompressedSize, "%s decompresses to more than %d bytes", what, most)
	}
	return l.Past(Expansion, "%s of %d bytes decompresses to more than %d times as many", what, stored, most/max(stored, 1))
}

// spell writes a value as its flag takes it.
func (f Flag) spell(n int64) string {
	if !strings.HasSuffix(string(f), "-size") {
		return fmt.Sprint(n)
	}
	unit := 0
	for ; n%1024 == 0 && unit < 4; unit++ {
		n /= 1024
	}
	return fmt.Sprint(n, [...]string{"B", "KB", "MB", "GB", "TB"}[unit])
}
