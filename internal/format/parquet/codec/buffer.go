package codec

import "slices"

// Slack is the room past the end of a page in memory, so that its last values can be loaded as whole words.
const Slack = 32

// Extend lengthens a slice, and returns the new part too, which holds anything.
func Extend[T any](s []T, n int) (all, added []T) {
	all = slices.Grow(s, n)[:len(s)+n]
	return all, all[len(s):]
}

// WithSlack returns a buffer of a size, in the room of another if that is enough.
func WithSlack(buffer []byte, size int) []byte {
	buffer, _ = Extend(buffer[:0], size+Slack)
	return buffer[:size]
}

// Fill sets all of dst to one value.
func Fill[T small](dst []T, value T) {
	for i := range dst[:min(len(dst), 16)] {
		dst[i] = value
	}
	for n := 16; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// Pick fills dst with the values at some indices.
func Pick[T uint32 | uint64](dst, from []T, indices []uint32) {
	dst = dst[:len(indices)]
	for i, index := range indices {
		dst[i] = from[index]
	}
}

// CopyShort copies between slices that have slack, and may copy that too, which spares most values a call.
func CopyShort(dst, src []byte, length int) {
	if length > Slack {
		copy(dst, src[:length])
		return
	}
	*(*[16]byte)(dst) = [16]byte(src)
	*(*[16]byte)(dst[16:]) = [16]byte(src[16:])
}
