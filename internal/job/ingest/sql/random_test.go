//go:build integration

package sql

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// forms has the ways to write each family of values. In a form, <N> stands for a value of the family N.
var forms = map[string]struct{ leaves, branches []string }{
	"I": {
		strings.Fields("y i l y i st.p m['a'] 0 1 2 -3 7 100 5L 2Y 2147483647"),
		[]string{
			"(<I> + <I>)", "<I> - <I>", "<I> * <I>", "(<I> % <I>)", "(<I> div <I>)", "(<I> & <I>)", "-(<I>)", "abs(<I>)", "length(<S>)",
			"size(<A>)", "get(<A>, 1)", "CAST(<N> AS INT)", "TRY_CAST(<S> AS BIGINT)", "year(<T>)", "hour(<T>)", "round(<I>, -1)",
			"coalesce(<I>, <I>)", "nullif(<I>, <N>)", "CASE <I> WHEN <I> THEN <I> ELSE <I> END", "datediff(<T>, <T>)",
		},
	},
	"D": {
		strings.Fields("n n w 1.5 0.001 -12.75 100.00 0.0"),
		[]string{
			"(<D> + <D>)", "(<D> - <I>)", "(<D> * <D>)", "(<I> * <D>)", "(<D> / <D>)", "(<D> / <I>)", "(<D> % <D>)", "round(<D>, 1)",
			"round(<D>, -2)", "floor(<D>)", "ceil(<D>)", "CAST(<N> AS DECIMAL(20,4))", "TRY_CAST(<S> AS DECIMAL(6,1))",
			"coalesce(<D>, <I>)", "if(<B>, <D>, <D>)",
		},
	},
	"F": {
		strings.Fields("f d f d 0.5D 1e3 -2.5F"),
		[]string{
			"(<F> + <N>)", "<N> * <F>", "(<I> / <I>)", "(<F> % <F>)", "(<N> / <F>)", "abs(<F>)", "-(<F>)", "round(<F>, 2)",
			"CAST(<N> AS DOUBLE)", "CAST(<N> AS FLOAT)", "TRY_CAST(<S> AS DOUBLE)", "nvl(<F>, <N>)", "CAST(<T> AS DOUBLE)",
		},
	},
	"N": {[]string{"<I>", "<D>", "<F>"}, []string{"<I>", "<I>", "<D>", "<F>", "(<I> + k)", "nullif(<I>, <I>)"}},
	"S": {
		[]string{"s", "s", "k", "z", "st.q", "''", "'b'", "' 12 '", "'é'"},
		[]string{
			"lower(<S>)", "upper(<S>)", "trim(<S>)", "concat(<S>, <I>)", "(<S> || <S>)", "concat_ws(<S>, <S>, <D>)", "md5(<S>)",
			"substring(<S>, <I>, <I>)", "right(<S>, <I>)", "replace(<S>, <S>, <S>)", "regexp_replace(<S>, '[a-c1]+', '_')",
			"regexp_extract(<S>, '(\\\\d+)')", "CAST(<D> AS STRING)", "CAST(<T> AS STRING)", "CAST(<A> AS STRING)", "base64(<S>)",
			"date_format(<T>, 'yyyy-MM-dd HH:mm')", "to_json(named_struct('u', <D>, 'v', <S>))", "try_element_at(split(<S>, '[ ,]'), 2)",
			"CASE WHEN <B> THEN <S> WHEN <B> THEN <S> END", "nullif(<S>, <S>)", "coalesce(<S>, <S>)",
		},
	},
	"T": {
		[]string{"ts", "ts", "dt", "nt", "DATE'2024-03-31'", "TIMESTAMP'2024-10-27 02:30:00'"},
		[]string{
			"try_to_timestamp(<S>)", "to_date(<T>)", "CAST(<T> AS TIMESTAMP)", "CAST(<T> AS TIMESTAMP_NTZ)", "date_trunc('week', <T>)",
			"date_trunc('hour', <T>)", "date_trunc('day', <T>)", "from_utc_timestamp(<T>, 'Asia/Kolkata')", "timestamp_seconds(i)",
			"to_utc_timestamp(<T>, 'Europe/Berlin')", "timestamp_micros(<I> % 10000000000000)", "coalesce(<T>, <T>)", "date_add(<T>, y)",
		},
	},
	"A": {
		[]string{"a", "a", "array(1, NULL)"},
		[]string{"array(<I>, <I>)", "concat(<A>, <A>)", "if(<B>, <A>, <A>)", "coalesce(<A>, <A>)", "TRY_CAST(split(<S>, '-') AS ARRAY<INT>)"},
	},
	"B": {
		strings.Fields("b b true false"),
		[]string{
			"<B> AND <B>", "<B> OR <B>", "(NOT <B>)", "(<N> < <N>)", "(<N> = <N>)", "(<N> <=> <N>)", "(<S> >= <S>)", "(<T> <= <T>)",
			"(<A> < <A>)", "(<N> IS NULL)", "(<S> IS NOT NULL)", "(<I> IN (<I>, <N>, NULL))", "(<S> IN ('abc', '1'))", "(k > <N>)",
			"(<N> BETWEEN <N> AND <N>)", "(<S> LIKE '%b_%')", "(<S> RLIKE '^[a-z]')", "array_contains(<A>, <I>)", "((<B>) IS TRUE)",
		},
	},
}

var placeholder = regexp.MustCompile(`<[A-Z]>`)

func randomExpression(r *rand.Rand, family string, depth int) string {
	choices := forms[family].branches
	if depth == 0 || r.IntN(8) == 0 {
		choices = forms[family].leaves
	}
	if family != "N" {
		depth = max(depth-1, 0)
	}
	return placeholder.ReplaceAllStringFunc(choices[r.IntN(len(choices))], func(inner string) string {
		return randomExpression(r, inner[1:2], depth)
	})
}

func randomExpressions(seed uint64, count int) []string {
	r := rand.New(rand.NewPCG(seed, 0))
	families := slices.Sorted(maps.Keys(forms))
	expressions := make([]string, count)
	for i := range expressions {
		expressions[i] = randomExpression(r, families[i%len(families)], 2+r.IntN(2))
	}
	return expressions
}
