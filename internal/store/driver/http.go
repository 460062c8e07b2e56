package driver

import (
	"context"
	"crypto/md5"
	"io"
	"net/http"
	"strings"
	"time"

	"gocloud.dev/blob"
)

// Width is how many requests a caller makes at once to hide an object store's latency.
const Width = 64

// Tune has a transport keep the connections that so many requests need, and hand over an object's bytes as they are
// stored: left alone, it would unpack one that is marked as gzip.
func Tune(t *http.Transport) {
	t.MaxIdleConns, t.MaxIdleConnsPerHost, t.IdleConnTimeout = 4*Width, 2*Width, 90*time.Second
	t.DisableCompression = true
}

// Client returns a tuned HTTP client.
func Client() *http.Client {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if usual, ok := http.DefaultTransport.(*http.Transport); ok {
		t = usual.Clone()
	}
	Tune(t)
	return &http.Client{Transport: t}
}

// Hook is how the Go CDK lends a request of the provider's own, to be changed before it is sent.
type Hook = func(as func(any) bool) error

// ListPage lists through the Go CDK. Since that rewrites keys, exact sets the prefix in the provider's request, and
// describe takes an object from the provider's answer.
func ListPage(ctx context.Context, bucket *blob.Bucket, q Query, exact Hook, describe func(*blob.ListObject) Object) (Page, error) {
	options, token := &blob.ListOptions{Delimiter: "/", BeforeList: exact}, blob.FirstPageToken
	if q.Deep {
		options.Delimiter = ""
	}
	if q.Token != "" {
		token = []byte(q.Token)
	}
	found, next, err := bucket.ListPage(ctx, token, q.Limit, options)
	page := Page{Next: string(next)}
	for _, f := range found {
		o := describe(f)
		if key, folder := strings.CutSuffix(o.Key, "/"); folder {
			o = Object{Key: key, Dir: true}
		}
		page.Objects = append(page.Objects, o)
	}
	return page, err
}

// Part returns a stretch of some data with its MD5, by which a store refuses an upload that was damaged on the way.
func Part(data *io.SectionReader, offset, limit int64) (*io.SectionReader, []byte, error) {
	size, sum := min(limit, data.Size()-offset), md5.New()
	_, err := io.Copy(sum, io.NewSectionReader(data, offset, size))
	return io.NewSectionReader(data, offset, size), sum.Sum(nil), err
}

// ETag spells an entity tag the same way, whether or not it came in quotes.
func ETag(tag string) string { return strings.Trim(tag, `"`) }
