package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/millrace-io/millrace/internal/store/driver"
)

// firstRead is what Open asks for, so that a small file costs one request.
const firstRead = 256 << 10

// remoteFile is one version of a file. Each read is a request, and fails if it meets another version.
type remoteFile struct {
	remote
	ctx     context.Context
	name    string
	size    int64
	version string
}

func (r remote) Open(ctx context.Context, name string) (Reader, error) {
	var head []byte
	var o driver.Object
	err := r.do(ctx, "open", name, firstRead, func(ctx context.Context, d driver.Driver) error {
		body, found, err := d.Read(ctx, r.key(name), 0, firstRead)
		if errors.Is(err, driver.ErrRange) {
			head, o = nil, driver.Object{}
			return nil
		} else if err != nil {
			return err
		}
		head, o = make([]byte, min(found.Size, firstRead)), found
		return drain(body, head)
	})
	if err != nil {
		return nil, err
	}
	rest := ReadAhead(r, &remoteFile{r, ctx, name, o.Size, o.Version}, o.Size, 8*firstRead)
	return &held{rest, head, 0, o.Size}, nil
}

func (r remote) OpenVersion(ctx context.Context, name string, size int64, version string) (Reader, error) {
	if r.traits.Leases || size == 0 { // which no read would show
		info, err := r.Stat(ctx, name)
		if err = cmp.Or(err, info.Check(size, version)); err != nil {
			return nil, err
		}
	}
	return &remoteFile{r, ctx, name, size, version}, nil
}

// drain takes a body that ends early for a broken connection, so that it can never pass for a short file.
func drain(body io.ReadCloser, p []byte) error {
	_, err := io.ReadFull(body, p)
	if closing := body.Close(); err != nil && (errors.Is(closing, fs.ErrPermission) || errors.Is(closing, fs.ErrNotExist)) {
		return closing // HDFS says so only when the first block is asked for
	} else if err != nil {
		return driver.FromBody(err)
	}
	return nil
}

func (f *remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	n := int(max(min(int64(len(p)), f.size-offset), 0))
	if n > 0 {
		err := f.do(f.ctx, "read", f.name, int64(n), func(ctx context.Context, d driver.Driver) error {
			body, found, err := d.Read(ctx, f.key(f.name), offset, int64(n))
			switch {
			case errors.Is(err, driver.ErrRange), errors.Is(err, fs.ErrNotExist):
				return ErrChanged
			case err != nil:
				return err
			case found.Size != f.size || found.Version != f.version:
				_ = body.Close() // only read from
				return ErrChanged
			}
			return drain(body, p[:n])
		})
		if err != nil {
			return 0, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (*remoteFile) Close() error { return nil }
