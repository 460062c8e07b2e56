package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/millrace-io/millrace/internal/data/schema"
)

func TestEvolve(t *testing.T) {
	a, b, c := Of(Int).Named("a"), Of(String).Named("b"), Of(Double).Named("c")
	long := Of(Long).Named("a")
	nest := func(fields ...Type) Type {
		return Of(Struct, Of(List, Of(Map, Of(String), Of(Struct, fields...))).Named("n"))
	}
	for name, c := range map[string]struct {
		table, file Type
		widen       bool
		want        Type
	}{
		"added, dropped and reordered": {Of(Struct, a, b), Of(Struct, c, a), false, Of(Struct, a, b, c)},
		"nested":                       {nest(a, b), nest(c, b), false, nest(a, b, c)},
		"a type stays":                 {Of(Struct, a), Of(Struct, long), false, Of(Struct, a)},
		"widened":                      {nest(a), nest(long), true, nest(long)},
		"never narrowed":               {Of(Struct, long), Of(Struct, a), true, Of(Struct, long)},
		"only int is widened":          {Of(Struct, a), Of(Struct, c.Named("a")), true, Of(Struct, a)},
		"another letter case":          {Of(Struct, a), Of(Struct, a.Named("A")), false, Of(Struct, a)},
		"both letter cases":            {Of(Struct, a), Of(Struct, b.Named("A"), a), false, Of(Struct, a, Type{Name: "A_2", Origin: "A", Kind: String})},
	} {
		got := Evolve(c.table, c.file, c.widen)
		assert.Equal(t, c.want.String(), got.String(), name)
		assert.Equal(t, Fingerprint(&c.want), Fingerprint(&got), name)
	}
}

func TestFindClash(t *testing.T) {
	row := func(k Kind) Type { return Of(Struct, Of(List, Of(Struct, Of(k).Named("x"))).Named("l")) }
	assert.Nil(t, FindClash(row(Int), row(Long)))
	assert.Equal(t, "l[].x", FindClash(row(Long), row(Double)).Column)
}
