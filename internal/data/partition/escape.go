package partition

import "strings"

// NullValue is Hive's folder for null and for the empty string.
const NullValue = "__HIVE_DEFAULT_PARTITION__"

// appendEscaped escapes a value exactly as Hive and Spark do.
func appendEscaped(dst, value []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, c := range value {
		if c < ' ' || c == 0x7f || strings.IndexByte(`"#%'*/:=?\{[]^`, c) >= 0 {
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
