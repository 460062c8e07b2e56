package testkit

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
)

// Shape is a random Avro type, with a way to draw values of it.
type Shape struct {
	Schema string
	Draw   func() Raw
	kind   string // two branches of a union cannot be of one kind
}

// RandomRecord makes a record type from a seed: any types, nested up to four deep, with values that favour the edges.
func RandomRecord(seed uint64) Shape {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	return g.record(4)
}

type generator struct {
	*rand.Rand
	names int
}

func (g *generator) name() string {
	g.names++
	return fmt.Sprintf("N%d", g.names)
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) shape(depth int) Shape {
	if depth == 0 || g.IntN(5) < 2 {
		return g.leaf()
	}
	return pick(g, g.record, g.array, g.dictionary, g.union, g.union)(depth - 1)
}

func (g *generator) record(depth int) Shape {
	parts := make([]Shape, 1+g.IntN(5))
	fields := make([]string, len(parts))
	for i := range parts {
		parts[i] = g.shape(depth)
		fields[i] = fmt.Sprintf("f%d:%s", i, parts[i].Schema)
	}
	name := g.name()
	return Shape{Record(name, fields...), func() (out Raw) {
		for _, p := range parts {
			out = append(out, p.Draw()...)
		}
		return out
	}, name}
}

// items draws up to two blocks, each with or without its size.
func (g *generator) items(item func(i int) Raw) (out Raw) {
	for block, n := 0, 0; block < 2 && g.IntN(3) > 0; block++ {
		count, data := 1+g.IntN(3), Raw{}
		for range count {
			data, n = append(data, item(n)...), n+1
		}
		out = append(out, pick(g, Encode(count, data), Encode(-count, len(data), data))...)
	}
	return append(out, 0)
}

func (g *generator) array(depth int) Shape {
	item := g.shape(depth)
	return Shape{`{"type":"array","items":` + item.Schema + `}`, func() Raw {
		return g.items(func(int) Raw { return item.Draw() })
	}, "array"}
}

func (g *generator) dictionary(depth int) Shape {
	value := g.shape(depth)
	return Shape{`{"type":"map","values":` + value.Schema + `}`, func() Raw {
		return g.items(func(i int) Raw { return Encode(strings.Repeat("é", i), value.Draw()) })
	}, "map"}
}

func (g *generator) union(depth int) Shape {
	leaves := g.leaves()
	candidates := pick(g, []Shape{g.shape(depth)}, []Shape{g.shape(depth)}, []Shape{g.shape(depth), g.shape(depth), g.shape(depth)},
		[]Shape{leaves[2], leaves[3]}, []Shape{leaves[4], leaves[5]})
	if g.IntN(4) > 0 {
		candidates = append(candidates, leaves[0])
	}
	var branches []Shape
	var schemas []string
	seen := map[string]bool{"union": true}
	for _, i := range g.Perm(len(candidates)) {
		if c := candidates[i]; !seen[c.kind] {
			seen[c.kind], branches, schemas = true, append(branches, c), append(schemas, c.Schema)
		}
	}
	if len(branches) == 0 {
		return g.leaf()
	}
	return Shape{"[" + strings.Join(schemas, ",") + "]", func() Raw {
		i := g.IntN(len(branches))
		return Encode(i, branches[i].Draw())
	}, "union"}
}

func (g *generator) leaf() Shape { return pick(g, g.leaves()...) }

func (g *generator) leaves() []Shape {
	plain := func(kind string, draw func() any) Shape {
		return Shape{`"` + kind + `"`, func() Raw { return Encode(draw()) }, kind}
	}
	logical := func(kind, name string, low, high int64) Shape {
		return Shape{Logical(kind, name), func() Raw { return Encode(low + g.Int64N(high-low)) }, kind}
	}
	rising, enum, fixed := int64(0), g.name(), g.name()
	const century = 100 * 365 * 86400
	return []Shape{
		plain("null", func() any { return Raw{} }),
		plain("boolean", func() any { return g.IntN(2) == 0 }),
		plain("int", func() any { return pick(g, 0, -1, math.MaxInt32, math.MinInt32, int(g.Int32())>>g.IntN(32)) }),
		plain("long", func() any { return pick(g, 0, math.MaxInt64, math.MinInt64, int64(g.Uint64())>>g.IntN(64)) }),
		plain("float", func() any { return pick(g, 0, float32(math.NaN()), float32(math.Inf(-1)), g.Float32()) }),
		plain("double", func() any { return pick(g, 0, math.NaN(), math.Inf(1), math.SmallestNonzeroFloat64, g.NormFloat64()) }),
		plain("string", func() any { return pick(g, "", "a\x00b", "größer als acht Bytes", "😀", fmt.Sprint(g.Uint64())) }),
		plain("bytes", func() any { return g.bytes(g.IntN(6)) }),
		plain("long", func() any { rising += pick(g, 1, 2, g.Int64N(1<<50), 1<<60); return rising }),
		plain("int", func() any { rising = int64(int32(rising + pick[int64](g, 1, 1, 1, 1<<28))); return rising }),
		logical("int", "date", -36500, 36500),
		logical("int", "time-millis", 0, 86400e3),
		logical("long", "time-micros", 0, 86400e6),
		logical("long", "timestamp-millis", -century*1e3, century*1e3),
		logical("long", "timestamp-micros", -century*1e6, century*1e6),
		{`{"type":"enum","name":"` + enum + `","symbols":["A","B","C"]}`, func() Raw { return Encode(g.IntN(3)) }, enum},
		{`{"type":"fixed","name":"` + fixed + `","size":3}`, func() Raw { return g.bytes(3) }, fixed},
		g.decimal(),
	}
}

func (g *generator) bytes(n int) []byte {
	out := make([]byte, n)
	for i := range out {
		out[i] = byte(g.IntN(256))
	}
	return out
}

func (g *generator) decimal() Shape {
	precision := pick(g, 1, 9, 10, 18, 19, 38, 39, 1+g.IntN(45))
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(precision)), nil)
	schema := fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, g.IntN(precision+1))
	return Shape{schema, func() Raw {
		v := new(big.Int).SetBytes(g.bytes(g.IntN(20)))
		v = pick(g, v.Mod(v, limit), new(big.Int).Sub(limit, big.NewInt(1)))
		size := v.BitLen()/8 + 1 + g.IntN(3)
		if v.Sign() > 0 && g.IntN(2) == 0 {
			v.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*size)), v)
		}
		return Encode(v.FillBytes(make([]byte, size)))
	}, "bytes"}
}
