package snapshot

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	s3Scheme = "s3://"
	// partSize is the smallest part that S3 accepts, and the only data held in memory. With S3's limit of 10,000 parts,
	// a snapshot can be up to 48 GiB.
	partSize = 5 << 20
)

// bucket is a [Store] in S3.
type bucket struct {
	name   string
	prefix string // empty, or with a slash at its end
	client *s3.Client
}

func openBucket(address string, settings Settings) (Store, error) {
	name, prefix, _ := strings.Cut(address, "/")
	if name == "" || strings.ContainsAny(name, ":@?") {
		return nil, errors.New("an S3 location is s3://BUCKET/PREFIX, with its server in AWS_ENDPOINT_URL")
	}
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	client, err := settings.newS3Client()
	if err != nil {
		return nil, err
	}
	return &bucket{name: name, prefix: prefix, client: client}, nil
}

func (b *bucket) location(name string) string { return s3Scheme + b.name + "/" + b.prefix + name }

func (b *bucket) put(ctx context.Context, name string, content io.Reader) error {
	key := new(b.prefix + name)
	upload, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: key})
	if err != nil {
		return err
	}
	parts, err := b.uploadParts(ctx, s3.UploadPartInput{Bucket: &b.name, Key: key, UploadId: upload.UploadId}, content)
	if err == nil {
		_, err = b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &b.name, Key: key, UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
	}
	if err != nil {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_, _ = b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: key, UploadId: upload.UploadId})
	}
	return err
}

func (b *bucket) uploadParts(ctx context.Context, part s3.UploadPartInput, content io.Reader) (parts []types.CompletedPart, err error) {
	buffer := bytes.NewBuffer(make([]byte, 0, partSize+bytes.MinRead))
	for {
		buffer.Reset()
		// Unlike io.ReadFull, ReadFrom distinguishes the end of the content from a broken connection.
		if n, err := buffer.ReadFrom(io.LimitReader(content, partSize)); err != nil || n == 0 {
			return parts, err
		}
		sum := md5.Sum(buffer.Bytes())
		part.PartNumber = new(int32(len(parts) + 1))
		part.Body = bytes.NewReader(buffer.Bytes())
		part.ContentMD5 = new(base64.StdEncoding.EncodeToString(sum[:]))
		stored, err := b.client.UploadPart(ctx, &part)
		if err != nil {
			return nil, err
		}
		parts = append(parts, types.CompletedPart{PartNumber: part.PartNumber, ETag: stored.ETag})
	}
}

func (b *bucket) get(ctx context.Context, name string) (io.ReadCloser, error) {
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.prefix + name)})
	if err != nil {
		return nil, err
	}
	return object.Body, nil
}

func (b *bucket) list(ctx context.Context) (names []string, err error) {
	input := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &b.prefix, Delimiter: new("/")}
	for {
		page, err := b.client.ListObjectsV2(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			names = append(names, strings.TrimPrefix(aws.ToString(object.Key), b.prefix))
		}
		input.ContinuationToken = page.NextContinuationToken
		if aws.ToString(input.ContinuationToken) == "" {
			return names, nil
		}
	}
}

func (b *bucket) remove(ctx context.Context, name string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: new(b.prefix + name)})
	return err
}

// cleanupContext gives cleanup a few seconds, even if ctx has been cancelled.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}
