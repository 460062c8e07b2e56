package storetest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/driver"
)

// Bucket acts as an object store over a local folder, for tests that fail its requests one by one.
type Bucket struct {
	Dir string

	// Around, if set, is given each request, such as "copy a/b", with the way to make it.
	Around func(request string, send func() error) error

	// Careless has it ignore create-if-absent.
	Careless bool
}

// disk makes each request of any Bucket one step, as a real store does.
var disk sync.Mutex

// Store returns the whole bucket.
func (b Bucket) Store() store.Store { return store.OnDriver("s3://test", b) }

func (b Bucket) request(what string, do func(s store.Store) error) error {
	send := func() error {
		disk.Lock()
		defer disk.Unlock()
		err := do(store.Open(b.Dir))
		if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
			return fs.ErrNotExist
		}
		return err
	}
	if b.Around == nil {
		return send()
	}
	return b.Around(what, send)
}

func object(info store.Info) driver.Object {
	return driver.Object{Key: info.Path, Size: info.Size, ModTime: info.ModTime, Version: info.Version}
}

// List implements [driver.Driver].
func (b Bucket) List(ctx context.Context, q driver.Query) (page driver.Page, _ error) {
	err := b.request("list "+q.Prefix, func(s store.Store) error {
		byKey := map[string]driver.Object{}
		err := s.Walk(ctx, func(string, bool) bool { return true }, func(info store.Info) error {
			rest, under := strings.CutPrefix(info.Path, q.Prefix)
			if folder, _, deeper := strings.Cut(rest, "/"); under && deeper && !q.Deep {
				byKey[q.Prefix+folder+"/"] = driver.Object{Key: q.Prefix + folder, Dir: true}
			} else if under {
				byKey[info.Path] = object(info)
			}
			return nil
		})
		var keys []string
		for key := range byKey {
			if key > q.Token {
				keys = append(keys, key)
			}
		}
		if slices.Sort(keys); len(keys) > q.Limit {
			keys, page.Next = keys[:q.Limit], keys[q.Limit-1]
		}
		for _, key := range keys {
			page.Objects = append(page.Objects, byKey[key])
		}
		return err
	})
	return page, err
}

func stat(ctx context.Context, s store.Store, key string) (driver.Object, error) {
	info, err := s.Stat(ctx, key)
	if info.Dir {
		err = fs.ErrNotExist
	}
	return object(info), err
}

// Stat implements [driver.Driver].
func (b Bucket) Stat(ctx context.Context, key string) (o driver.Object, _ error) {
	err := b.request("stat "+key, func(s store.Store) (err error) {
		o, err = stat(ctx, s, key)
		return err
	})
	return o, err
}

// Read implements [driver.Driver].
func (b Bucket) Read(ctx context.Context, key string, offset, length int64) (body io.ReadCloser, o driver.Object, _ error) {
	err := b.request("read "+key, func(s store.Store) (err error) {
		if o, err = stat(ctx, s, key); err != nil {
			return err
		} else if offset >= o.Size {
			return driver.ErrRange
		}
		data, err := store.ReadFile(ctx, s, key)
		body = io.NopCloser(io.NewSectionReader(strings.NewReader(string(data)), offset, length))
		return err
	})
	return body, o, err
}

// Write implements [driver.Driver].
func (b Bucket) Write(ctx context.Context, key string, u driver.Upload) error {
	return b.request("write "+key, func(s store.Store) error {
		if _, err := stat(ctx, s, key); err == nil && u.IfAbsent && !b.Careless {
			return fs.ErrExist
		}
		data, err := io.ReadAll(io.NewSectionReader(u.Data, 0, u.Data.Size()))
		return errors.Join(err, b.put(key, data))
	})
}

func (b Bucket) put(key string, data []byte) error {
	name, now := filepath.Join(b.Dir, key), time.Now() // the disk's own clock is too coarse to tell two versions apart
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, data, 0o666), os.Chtimes(name, now, now))
}

// Copy implements [driver.Bucket].
func (b Bucket) Copy(ctx context.Context, from, to string, _ int64) error {
	return b.request("copy "+to, func(s store.Store) error {
		data, err := store.ReadFile(ctx, s, from)
		if err != nil {
			return err
		}
		return b.put(to, data)
	})
}

// Delete implements [driver.Driver].
func (b Bucket) Delete(ctx context.Context, key, _ string) error {
	return b.request("delete "+key, func(s store.Store) error {
		if _, err := stat(ctx, s, key); err != nil {
			return err
		}
		return s.Remove(ctx, key)
	})
}
