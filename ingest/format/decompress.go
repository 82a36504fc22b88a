package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is the memory that a sender can make the decoder set aside.
// Every level of zstd up to 20 stays within it.
const maxZstdWindow = 32 << 20

// Decompress undoes gzip or zstd, which it knows by their first bytes, and
// passes anything else through. Closing the result does not close r.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	source := bufio.NewReader(r)
	head, err := source.Peek(4)
	if err != nil && err != io.EOF {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b}):
		plain, err := gzip.NewReader(source)
		if err != nil {
			return nil, explainCompression("gzip", err)
		}
		return decompressed{plain, "gzip"}, nil
	case string(head) == "\x28\xb5\x2f\xfd", string(head) == "\x50\x2a\x4d\x18": // pzstd starts with a skippable frame
		plain, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, explainCompression("zstd", err)
		}
		return decompressed{plain.IOReadCloser(), "zstd"}, nil
	}
	return io.NopCloser(source), nil
}

type decompressed struct {
	io.ReadCloser
	method string
}

func (d decompressed) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare EOF is the end
		err = explainCompression(d.method, err)
	}
	return n, err
}

func explainCompression(method string, err error) error {
	var corrupt flate.CorruptInputError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s data is truncated: %w", method, err)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("the zstd data needs a window over %d MiB; "+
			"compress it without --long or --ultra: %w", maxZstdWindow>>20, err)
	case errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader),
		errors.Is(err, zstd.ErrCRCMismatch), errors.As(err, &corrupt):
		return fmt.Errorf("the %s data is corrupt: %w", method, err)
	}
	return fmt.Errorf("reading %s data: %w", method, err)
}
