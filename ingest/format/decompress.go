package format

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	// The memory that a sender can make a decoder set aside. Every level of zstd up to 20, and of xz, stays within it.
	maxZstdWindow   = 32 << 20
	maxXZDictionary = 64 << 20
	// maxLayers allows for rotated files in a compressed archive inside another.
	maxLayers = 5
)

// ErrTooLarge means that the data unpacks to more than the limit given to DecompressWithin.
var ErrTooLarge = errors.New("the data unpacks to more than the limit")

// Decompress undoes gzip, zstd, bzip2 and xz, which it knows by their first bytes, and joins the files of
// a tar or zip archive. It passes anything else through. Closing the result does not close r.
func Decompress(r io.Reader) (io.ReadCloser, error) { return DecompressWithin(r, math.MaxInt64) }

// DecompressWithin is Decompress with a limit on what all its layers unpack to, kept or not.
func DecompressWithin(r io.Reader, limit int64) (io.ReadCloser, error) {
	return (&unpacker{left: limit}).open(r, 0)
}

type unpacker struct{ left int64 }

var bzip2Magic = regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8)`)

func (u *unpacker) open(r io.Reader, layers int) (io.ReadCloser, error) {
	source := bufio.NewReader(r)
	head, err := firstLine(source, tarMagicEnd)
	if err != nil && !errors.Is(err, io.EOF) { // what came before the fault still counts
		return io.NopCloser(io.MultiReader(bytes.NewReader(head), failing{err})), nil
	}
	if layers > maxLayers {
		return nil, fmt.Errorf("the data is packed more than %d times over", maxLayers)
	}
	has := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	layer := &decompressed{unpacker: u}
	switch {
	case has("\x1f\x8b"):
		layer.method = "gzip"
		layer.plain, err = gzip.NewReader(source)
	case has("\x28\xb5\x2f\xfd"), has("\x50\x2a\x4d\x18"): // pzstd starts with a skippable frame
		layer.method = "zstd"
		layer.plain, err = newZstdReader(source)
	case has("BZh") && bzip2Magic.Match(head):
		layer.method, layer.plain, err = "bzip2", bzip2.NewReader(source), nil
	case has("\xfd7zXZ\x00"):
		layer.method = "xz"
		layer.plain, err = xz.ReaderConfig{DictCap: maxXZDictionary}.NewReader(source)
	case has("PK\x03\x04"):
		return u.openZip(source, layers)
	case len(head) >= tarMagicEnd && string(head[tarMagicEnd-len(tarMagic):tarMagicEnd]) == tarMagic:
		return u.openTar(source, layers), nil
	default:
		return io.NopCloser(source), nil
	}
	if err != nil {
		return nil, explainCompression(layer.method, err)
	}
	inner, err := u.open(layer, layers+1)
	if err != nil {
		return nil, errors.Join(err, layer.Close())
	}
	return stacked{inner, layer}, nil
}

func newZstdReader(source io.Reader) (io.Reader, error) {
	plain, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return plain.IOReadCloser(), nil
}

// firstLine looks at n bytes or more, but does not wait past a line feed, since a pipe may not bring more for long.
func firstLine(source *bufio.Reader, n int) (head []byte, err error) {
	for err == nil && len(head) < n && bytes.IndexByte(head, '\n') < 0 {
		if head, err = source.Peek(len(head) + 1); err == nil {
			head, err = source.Peek(source.Buffered())
		}
	}
	return head, err
}

type failing struct{ error }

func (f failing) Read([]byte) (int, error) { return 0, f.error }

// stacked is a reader and the one that it reads from.
type stacked struct {
	io.ReadCloser
	below io.Closer
}

func (s stacked) Close() error { return errors.Join(s.ReadCloser.Close(), s.below.Close()) }

// decompressed is one layer. It counts what it gives, and explains its errors.
type decompressed struct {
	*unpacker
	plain  io.Reader
	method string
}

func (d *decompressed) Read(p []byte) (int, error) {
	n, err := d.plain.Read(p)
	if d.left -= int64(n); d.left < 0 {
		return 0, ErrTooLarge
	}
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare EOF is the end
		err = explainCompression(d.method, err)
	}
	return n, err
}

func (d *decompressed) Close() error {
	if closer, ok := d.plain.(io.Closer); ok {
		_ = closer.Close() // it only repeats an error of reading
	}
	return nil
}

func explainCompression(method string, err error) error {
	var corrupt flate.CorruptInputError
	var malformed bzip2.StructuralError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s data is truncated: %w", method, err)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("the zstd data needs a window over %d MiB; "+
			"compress it without --long or --ultra: %w", maxZstdWindow>>20, err)
	case errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader),
		errors.Is(err, zstd.ErrCRCMismatch), errors.As(err, &corrupt), errors.As(err, &malformed):
		return fmt.Errorf("the %s data is corrupt: %w", method, err)
	}
	return fmt.Errorf("reading %s data: %w", method, err)
}
