// Package azure is the driver for Azure Blob Storage.
//
// The Go CDK would store a "%" in a key as "__0x25__", which breaks Hive's folders, and offers no way to name a blob
// exactly. So only listings go through it.
package azure

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	api "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"

	"github.com/millrace-io/millrace/internal/store/driver"
)

// Bucket is a [driver.Bucket].
type Bucket struct {
	// PartSize is the most that one request uploads.
	PartSize int64

	blob *blob.Bucket
	api  *container.Client
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func version(tag *azcore.ETag) string { return driver.ETag(string(value(tag))) }

// isFolder knows the empty blob by which Data Lake Storage and Hadoop's wasb mark a folder.
func isFolder(metadata map[string]*string) bool {
	for name, v := range metadata {
		if strings.EqualFold(name, "hdi_isfolder") && strings.EqualFold(value(v), "true") {
			return true
		}
	}
	return false
}

// List implements [driver.Driver].
func (b *Bucket) List(ctx context.Context, q driver.Query) (driver.Page, error) {
	exact := func(as func(any) bool) error {
		if options := (*container.ListBlobsHierarchyOptions)(nil); as(&options) {
			options.Prefix, options.Include.Metadata = &q.Prefix, true
		}
		return nil
	}
	page, err := driver.ListPage(ctx, b.blob, q, exact, func(found *blob.ListObject) driver.Object {
		if folder := (container.BlobPrefix{}); found.As(&folder) {
			return driver.Object{Key: value(folder.Name)}
		}
		var item container.BlobItem
		found.As(&item)
		return driver.Object{
			Key: value(item.Name), Dir: isFolder(item.Metadata), Size: found.Size, ModTime: found.ModTime, Version: version(item.Properties.ETag),
		}
	})
	return page, explain(err)
}

// Stat implements [driver.Driver].
func (b *Bucket) Stat(ctx context.Context, key string) (driver.Object, error) {
	p, err := b.api.NewBlobClient(key).GetProperties(ctx, nil)
	return driver.Object{
		Key: key, Dir: isFolder(p.Metadata), Size: value(p.ContentLength), ModTime: value(p.LastModified), Version: version(p.ETag),
	}, explain(err)
}

// Read implements [driver.Driver].
func (b *Bucket) Read(ctx context.Context, key string, offset, length int64) (io.ReadCloser, driver.Object, error) {
	out, err := b.api.NewBlobClient(key).DownloadStream(ctx, &api.DownloadStreamOptions{Range: api.HTTPRange{Offset: offset, Count: length}})
	if err != nil {
		return nil, driver.Object{}, explain(err)
	}
	o := driver.Object{Key: key, Size: value(out.ContentLength), Version: version(out.ETag)}
	if _, total, ranged := strings.Cut(value(out.ContentRange), "/"); ranged {
		_, _ = fmt.Sscan(total, &o.Size) // a wrong size fails the read
	}
	return out.Body, o, nil
}

func ifAbsent(wanted bool) *api.AccessConditions {
	if !wanted {
		return nil
	}
	return &api.AccessConditions{ModifiedAccessConditions: &api.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
}

// Write implements [driver.Driver].
func (b *Bucket) Write(ctx context.Context, key string, u driver.Upload) error {
	client := b.api.NewBlockBlobClient(key)
	upload := rand.Text()
	var blocks []string
	for offset := int64(0); offset == 0 || offset < u.Data.Size(); offset += b.PartSize {
		part, sum, err := driver.Part(u.Data, offset, b.PartSize)
		if err != nil {
			return err
		}
		body := streaming.NopCloser(part)
		check := api.TransferValidationTypeMD5(sum)
		if part.Size() == u.Data.Size() {
			_, err := client.Upload(ctx, body, &blockblob.UploadOptions{TransactionalValidation: check, AccessConditions: ifAbsent(u.IfAbsent)})
			return explain(err)
		}
		blocks = append(blocks, base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%06d", upload, len(blocks))))
		if _, err := client.StageBlock(ctx, blocks[len(blocks)-1], body, &blockblob.StageBlockOptions{TransactionalValidation: check}); err != nil {
			return explain(err)
		}
	}
	_, err := client.CommitBlockList(ctx, blocks, &blockblob.CommitBlockListOptions{AccessConditions: ifAbsent(u.IfAbsent)})
	return explain(err)
}

// Copy implements [driver.Bucket]. Azure may answer before a copy is done, and empties its target meanwhile. So it never
// copies onto a blob: if another mover then deleted the source, nothing would be left.
func (b *Bucket) Copy(ctx context.Context, from, to string, _ int64) error {
	target := b.api.NewBlobClient(to)
	// Rule: Azure never copies onto a blob.
	options := &api.StartCopyFromURLOptions{AccessConditions: ifAbsent(true)}
	begun, err := target.StartCopyFromURL(ctx, b.api.NewBlobClient(from).URL(), options)
	err = explain(err)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if value(begun.CopyStatus) == api.CopyStatusTypeSuccess {
		return err
	}
	for {
		p, err := target.GetProperties(ctx, nil)
		switch status := value(p.CopyStatus); {
		case err != nil:
			return explain(err)
		case status == api.CopyStatusTypeFailed, status == api.CopyStatusTypeAborted:
			_ = b.Delete(ctx, to, version(p.ETag)) // if this fails, the next attempt finds the same
			return driver.Mark(driver.ErrPassing, "a copy failed: "+value(p.CopyStatusDescription))
		case status != api.CopyStatusTypePending:
			return nil
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// Delete implements [driver.Driver].
func (b *Bucket) Delete(ctx context.Context, key, version string) error {
	options := &api.DeleteOptions{DeleteSnapshots: new(api.DeleteSnapshotsOptionTypeInclude)}
	if version != "" {
		options.AccessConditions = &api.AccessConditions{
			ModifiedAccessConditions: &api.ModifiedAccessConditions{IfMatch: new(azcore.ETag(`"` + version + `"`))},
		}
	}
	_, err := b.api.NewBlobClient(key).Delete(ctx, options)
	return explain(err)
}
