package toolmeta

import "slices"

// geoKey holds GeoParquet's metadata. Readers skip a file by its bounding boxes, and choose a layer's type by its
// geometry types, so both must cover every row.
const geoKey = "geo"

// canonicalGeo leaves out what describes the rows, and the writer.
func canonicalGeo(text string) string {
	geo := parseObject([]byte(text))
	columns := decodeJSON[map[string]jsonObject](geo["columns"])
	if columns == nil {
		return text
	}
	for _, column := range columns {
		delete(column, "bbox")
		delete(column, "geometry_types")
		delete(column, "geometry_type")
	}
	geo["columns"] = encodeJSON(columns)
	delete(geo, "creator")
	return geo.canonical()
}

// mergeGeo describes the rows of two files whose canonical metadata is the same.
func mergeGeo(first, second string) string {
	if first == second {
		return first
	}
	geo := parseObject([]byte(first))
	columns := decodeJSON[map[string]jsonObject](geo["columns"])
	others := decodeJSON[map[string]jsonObject](parseObject([]byte(second))["columns"])
	if columns == nil {
		return first
	}
	for name, column := range columns {
		mergeGeoColumn(column, others[name])
	}
	geo["columns"] = encodeJSON(columns)
	return string(encodeJSON(geo))
}

func mergeGeoColumn(column, other jsonObject) {
	box := unionBox(decodeJSON[[]float64](column["bbox"]), decodeJSON[[]float64](other["bbox"]))
	if box == nil {
		delete(column, "bbox")
	} else {
		column["bbox"] = encodeJSON(box)
	}
	if column["geometry_types"] != nil {
		column["geometry_types"] = encodeJSON(unionTypes(column["geometry_types"], other["geometry_types"]))
	}
	if column["geometry_type"] != nil { // its name before GeoParquet 1.0
		types := unionTypes(column["geometry_type"], other["geometry_type"])
		if len(types) == 0 {
			column["geometry_type"] = encodeJSON("Unknown")
		} else {
			column["geometry_type"] = encodeJSON(types)
		}
	}
}

// unionBox takes boxes as their minima followed by their maxima. It returns none, which the format allows, if one is
// missing or crosses the antimeridian, or if their dimensions differ.
func unionBox(a, b []float64) []float64 {
	if len(a) != len(b) || len(a) < 4 || len(a)%2 != 0 {
		return nil
	}
	union := make([]float64, len(a))
	for low := range len(a) / 2 {
		high := low + len(a)/2
		if a[low] > a[high] || b[low] > b[high] {
			return nil
		}
		union[low] = min(a[low], b[low])
		union[high] = max(a[high], b[high])
	}
	return union
}

// unionTypes returns an empty list, which means any type, if the types of either file are not known.
func unionTypes(a, b []byte) []string {
	var union []string
	for _, text := range [][]byte{a, b} {
		types := decodeJSON[[]string](text)
		if single := decodeJSON[string](text); single != "" {
			types = []string{single}
		}
		if len(types) == 0 || slices.Contains(types, "Unknown") {
			return []string{}
		}
		union = append(union, types...)
	}
	slices.Sort(union)
	return slices.Compact(union)
}
