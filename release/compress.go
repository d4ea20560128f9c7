package release

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
)

// gzipJSON encodes a value as gzipped JSON, which a person can read from a Secret with base64, gunzip and jq.
func gzipJSON(value any) ([]byte, error) {
	return compress(func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

func compress(write func(io.Writer) error) ([]byte, error) {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if err := write(writer); err != nil {
		return nil, err
	}
	err := writer.Close()
	return packed.Bytes(), err
}

func decompress(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
