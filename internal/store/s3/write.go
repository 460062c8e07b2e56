package s3

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/millrace-io/millrace/internal/store/driver"
)

// ifAbsent returns the condition in the one of its two forms that the store knows.
func (c *connection) ifAbsent(wanted bool) (tag *string, header func(*api.Options)) {
	if wanted && !c.oss {
		tag = aws.String("*")
	}
	return tag, func(o *api.Options) {
		if wanted && c.oss {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("X-Oss-Forbid-Overwrite", "true"))
		}
	}
}

// Write implements [driver.Driver]. A version is a hash of the bytes, so the same bytes get another only if they are
// uploaded in another number of parts.
func (b *Bucket) Write(ctx context.Context, key string, u driver.Upload) error {
	c := b.connection()
	size := u.Data.Size()
	if size <= b.PartSize && (u.Unlike == "" || strings.Contains(u.Unlike, "-")) {
		body, sum, err := driver.Part(u.Data, 0, size)
		if err != nil {
			return err
		}
		tag, header := c.ifAbsent(u.IfAbsent)
		_, err = c.api.PutObject(ctx, &api.PutObjectInput{
			Bucket: &b.name, Key: &key, Body: body, ContentLength: &size, ContentMD5: aws.String(base64.StdEncoding.EncodeToString(sum)),
			IfNoneMatch: tag, ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
		}, header)
		return b.explain(c, err)
	}
	partSize := b.PartSize
	if strings.HasSuffix(u.Unlike, fmt.Sprint("-", (size+partSize-1)/partSize)) {
		partSize++
	}
	return b.inParts(ctx, key, size, partSize, u.IfAbsent, func(upload *string, number int32, offset int64) (*string, error) {
		body, sum, err := driver.Part(u.Data, offset, partSize)
		if err != nil {
			return nil, err
		}
		out, err := c.api.UploadPart(ctx, &api.UploadPartInput{
			Bucket: &b.name, Key: &key, UploadId: upload, PartNumber: &number,
			Body: body, ContentLength: aws.Int64(body.Size()), ContentMD5: aws.String(base64.StdEncoding.EncodeToString(sum)),
		})
		if err != nil {
			return nil, err
		}
		return out.ETag, nil
	})
}

// Copy implements [driver.Bucket].
func (b *Bucket) Copy(ctx context.Context, from, to string, size int64) error {
	c := b.connection()
	source := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(b.name + "/" + from))
	if size <= b.PartSize {
		_, err := c.api.CopyObject(ctx, &api.CopyObjectInput{
			Bucket: &b.name, Key: &to, CopySource: &source, ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
		})
		return b.explain(c, err)
	}
	return b.inParts(ctx, to, size, b.PartSize, false, func(upload *string, number int32, offset int64) (*string, error) {
		out, err := c.api.UploadPartCopy(ctx, &api.UploadPartCopyInput{
			Bucket: &b.name, Key: &to, UploadId: upload, PartNumber: &number, CopySource: &source,
			CopySourceRange: aws.String(fmt.Sprintf("bytes=%d-%d", offset, min(offset+b.PartSize, size)-1)),
		})
		if err != nil || out.CopyPartResult == nil {
			return nil, err
		}
		return out.CopyPartResult.ETag, nil
	}, func() error {
		// The parts outlive their source. Without this, a slow mover could bring back a file that was since compacted.
		_, err := c.api.HeadObject(ctx, &api.HeadObjectInput{Bucket: &b.name, Key: &from})
		return err
	})
}

// inParts makes an object from parts, each of which send returns the tag of. The checks come just before it appears.
func (b *Bucket) inParts(ctx context.Context, key string, size, partSize int64, ifAbsent bool,
	send func(upload *string, number int32, offset int64) (*string, error), checks ...func() error,
) error {
	c := b.connection()
	begun, err := c.api.CreateMultipartUpload(ctx, &api.CreateMultipartUploadInput{
		Bucket: &b.name, Key: &key, ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
	})
	if err != nil {
		return b.explain(c, err)
	}
	var parts []types.CompletedPart
	for offset := int64(0); err == nil && (offset < size || offset == 0); offset += partSize {
		part := types.CompletedPart{PartNumber: aws.Int32(int32(len(parts) + 1))}
		part.ETag, err = send(begun.UploadId, *part.PartNumber, offset)
		parts = append(parts, part)
	}
	for i := 0; err == nil && i < len(checks); i++ {
		err = checks[i]()
	}
	if err == nil {
		tag, header := c.ifAbsent(ifAbsent)
		_, err = c.api.CompleteMultipartUpload(ctx, &api.CompleteMultipartUploadInput{
			Bucket: &b.name, Key: &key, UploadId: begun.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts}, IfNoneMatch: tag,
		}, header)
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		// Parts that stay cost money, but no reader sees them.
		_, _ = c.api.AbortMultipartUpload(ctx, &api.AbortMultipartUploadInput{Bucket: &b.name, Key: &key, UploadId: begun.UploadId})
	}
	return b.explain(c, err)
}
