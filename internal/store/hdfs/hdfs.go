// Package hdfs is the driver for Hadoop's file system.
package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	api "github.com/colinmarc/hdfs/v2"

	"github.com/millrace-io/millrace/internal/store/driver"
)

var errErasure = errors.New("it is erasure-coded, and Millrace reads and writes only replicated files")

func erasureCoded(info fs.FileInfo) bool { return info.Sys().(*api.FileStatus).GetEcPolicy() != nil }

func describe(key string, info fs.FileInfo) driver.Object {
	status := info.Sys().(*api.FileStatus)
	return driver.Object{
		Key: key, Dir: info.IsDir(), Size: info.Size(), ModTime: info.ModTime(),
		Version: fmt.Sprintf("%d-%d", status.GetModificationTime(), status.GetFileId()),
		Access:  driver.Access{Mode: info.Mode().Perm(), OwnerName: status.GetOwner(), GroupName: status.GetGroup()},
	}
}

// List implements [driver.Driver]. It returns the whole folder as one page.
func (c *Cluster) List(ctx context.Context, q driver.Query) (page driver.Page, err error) {
	err = c.use(ctx, func(client *api.Client) error {
		folder, err := client.Open(path.Clean("/" + q.Prefix))
		if err != nil || !folder.Stat().IsDir() {
			return err
		}
		entries, err := folder.Readdir(0)
		for _, e := range entries {
			page.Objects = append(page.Objects, describe(q.Prefix+e.Name(), e))
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return driver.Page{}, nil
	}
	return page, err
}

// Stat implements [driver.Driver]. Neither the size nor the time of a file moves while it is written to.
func (c *Cluster) Stat(ctx context.Context, key string) (o driver.Object, err error) {
	err = c.use(ctx, func(client *api.Client) error {
		info, err := client.Stat("/" + key)
		if err != nil {
			return err
		}
		if o = describe(key, info); o.Dir {
			return nil
		}
		closed, err := isClosed(client, "/"+key)
		if o.Writing = !closed; err != nil || !closed {
			return err
		}
		if info, err = client.Stat("/" + key); err == nil { // it may have been closed in between
			o = describe(key, info)
		}
		return err
	})
	return o, err
}

// reader has a client until it is closed.
type reader struct {
	file *api.FileReader
	done func(error) error
	err  error
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

func (r *reader) Close() error {
	_ = r.file.Close() // only read from
	return r.done(r.err)
}

// Read implements [driver.Driver].
func (c *Cluster) Read(ctx context.Context, key string, offset, _ int64) (io.ReadCloser, driver.Object, error) {
	client, done, err := c.take(ctx)
	if err != nil {
		return nil, driver.Object{}, err
	}
	file, err := client.Open("/" + key)
	if err == nil && erasureCoded(file.Stat()) {
		err = errErasure
	} else if err == nil && offset >= file.Stat().Size() {
		err = driver.ErrRange
	}
	if err == nil {
		deadline, _ := ctx.Deadline()
		_, err = file.Seek(offset, io.SeekStart)
		err = errors.Join(err, file.SetDeadline(deadline))
	}
	if err != nil {
		return nil, driver.Object{}, done(err)
	}
	return &reader{file: file, done: done}, describe(key, file.Stat()), nil
}

// Delete implements [driver.Driver].
func (c *Cluster) Delete(ctx context.Context, key, _ string) error {
	return c.use(ctx, func(client *api.Client) error { return client.RemoveAll("/" + key) })
}
