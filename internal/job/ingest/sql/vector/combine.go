package vector

// Take picks rows, in any order and any number of times. A negative row is null. Items of arrays and maps are not copied.
func (v *Vector) Take(arena *Arena, rows []int32) *Vector {
	out := &Vector{
		N:        len(rows),
		Bools:    pick(arena, v.Bools, rows),
		Ints:     pick(arena, v.Ints, rows),
		Floats:   pick(arena, v.Floats, rows),
		Decimals: pick(arena, v.Decimals, rows),
		Texts:    pick(arena, v.Texts, rows),
		Spans:    pick(arena, v.Spans, rows),
		Valid:    Make[bool](arena, len(rows)),
	}
	for i, row := range rows {
		out.Valid[i] = row >= 0 && v.Valid.Has(int(row))
	}
	for _, kid := range v.Kids {
		if v.Spans == nil {
			kid = kid.Take(arena, rows)
		}
		out.Kids = append(out.Kids, kid)
	}
	return out
}

func pick[T any](arena *Arena, values []T, rows []int32) []T {
	if values == nil {
		return nil
	}
	picked := Make[T](arena, len(rows))
	for i, row := range rows {
		if row >= 0 {
			picked[i] = values[row]
		}
	}
	return picked
}

// Repeat makes n rows of a vector's first.
func (v *Vector) Repeat(arena *Arena, n int) *Vector {
	out := &Vector{
		N:        n,
		Bools:    repeat(arena, v.Bools, n),
		Ints:     repeat(arena, v.Ints, n),
		Floats:   repeat(arena, v.Floats, n),
		Decimals: repeat(arena, v.Decimals, n),
		Texts:    repeat(arena, v.Texts, n),
		Spans:    repeat(arena, v.Spans, n),
	}
	if !v.Valid.Has(0) {
		out.Valid = Make[bool](arena, n)
	}
	for _, kid := range v.Kids {
		if v.Spans == nil {
			kid = kid.Repeat(arena, n)
		}
		out.Kids = append(out.Kids, kid)
	}
	return out
}

func repeat[T any](arena *Arena, values []T, n int) []T {
	if values == nil {
		return nil
	}
	repeated := Make[T](arena, n)
	for filled := copy(repeated, values[:1]); filled < n; filled *= 2 {
		copy(repeated[filled:], repeated[:filled])
	}
	return repeated
}

// Fill sets the marked rows of a vector that [Nulls] made to those of another of its type and length.
func (v *Vector) Fill(from *Vector, rows Mask) {
	fill(v.Bools, from.Bools, rows)
	fill(v.Ints, from.Ints, rows)
	fill(v.Floats, from.Floats, rows)
	fill(v.Decimals, from.Decimals, rows)
	fill(v.Texts, from.Texts, rows)
	for i := range v.N {
		if rows.Has(i) {
			v.Valid[i] = from.Valid.Has(i)
		}
	}
	if v.Spans != nil {
		fill(v.Spans, v.adoptItems(from), rows)
		return
	}
	for i, kid := range v.Kids {
		kid.Fill(from.Kids[i], rows)
	}
}

func fill[T any](to, from []T, rows Mask) {
	for i := range to {
		if rows.Has(i) {
			to[i] = from[i]
		}
	}
}

// Append adds the rows of another vector of its type to one that [Nulls] made.
func (v *Vector) Append(from *Vector) {
	v.N += from.N
	v.Bools = append(v.Bools, from.Bools...)
	v.Ints = append(v.Ints, from.Ints...)
	v.Floats = append(v.Floats, from.Floats...)
	v.Decimals = append(v.Decimals, from.Decimals...)
	v.Texts = append(v.Texts, from.Texts...)
	for i := range from.N {
		v.Valid = append(v.Valid, from.Valid.Has(i))
	}
	if v.Spans != nil {
		v.Spans = append(v.Spans, v.adoptItems(from)...)
		return
	}
	for i, kid := range v.Kids {
		kid.Append(from.Kids[i])
	}
}

// adoptItems appends another vector's items, and returns its spans as they then lie.
func (v *Vector) adoptItems(from *Vector) []Span {
	shift := int32(v.Kids[0].N)
	for i, kid := range v.Kids {
		kid.Append(from.Kids[i])
	}
	spans := make([]Span, from.N)
	for i, span := range from.Spans {
		spans[i] = Span{From: span.From + shift, To: span.To + shift}
	}
	return spans
}

// AppendNull adds a null to a vector that [Nulls] made, and returns its row.
func (v *Vector) AppendNull() int {
	v.Valid = append(v.Valid, false)
	v.Bools = grow(v.Bools)
	v.Ints = grow(v.Ints)
	v.Floats = grow(v.Floats)
	v.Decimals = grow(v.Decimals)
	v.Texts = grow(v.Texts)
	v.Spans = grow(v.Spans)
	if v.Spans == nil {
		for _, kid := range v.Kids {
			kid.AppendNull()
		}
	}
	v.N++
	return v.N - 1
}

func grow[T any](values []T) []T {
	if values == nil {
		return nil
	}
	var zero T
	return append(values, zero)
}
