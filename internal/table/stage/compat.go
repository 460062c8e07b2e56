package stage

// File is [DataFile].
//
//go:fix inline
type File = DataFile
