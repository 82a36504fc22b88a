package ingest

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

// A spool file is gzip around a gob of batches. Each batch says how many columns
// it has, so a field is added without a new format: see requestColumns.
const spoolFormat = ".v2"

// In the first format each row held where its text columns start, in an array that could not grow.
const (
	spoolFormatV1 = ".v1"
	columnsV1     = 28
	textColumnsV1 = 13
)

// A spoolEncoder keeps its buffers from one file to the next.
type spoolEncoder struct {
	data         bytes.Buffer
	quick, small *gzip.Writer
}

// encode returns a file's contents, which last until the next call.
func (e *spoolEncoder) encode(batches []*batch, compress bool) ([]byte, error) {
	zip, level := &e.quick, gzip.NoCompression
	if compress {
		zip, level = &e.small, gzip.BestSpeed
	}
	if *zip == nil {
		*zip, _ = gzip.NewWriterLevel(nil, level) // fails only on a bad level
	}
	if e.data.Reset(); e.data.Cap() > insertBytes { // a rare giant is not worth keeping
		e.data = bytes.Buffer{}
	}
	(*zip).Reset(&e.data)
	err := errors.Join(gob.NewEncoder(*zip).Encode(batches), (*zip).Close())
	return e.data.Bytes(), err
}

func decodeSpooled(format string, data []byte) (batches []*batch, err error) {
	if err := unzipGob(data, &batches); err != nil {
		return nil, err
	}
	if format == spoolFormatV1 {
		return batches, addOffsetsV1(batches, data)
	}
	for _, b := range batches {
		if b.Columns > len(requestColumns) {
			return nil, fmt.Errorf("a newer release wrote it, with %d columns where this one knows %d",
				b.Columns, len(requestColumns))
		}
	}
	return batches, nil
}

func addOffsetsV1(batches []*batch, data []byte) error {
	var old []struct {
		Rows []struct{ Offsets [textColumnsV1 + 1]uint32 }
	}
	if err := unzipGob(data, &old); err != nil {
		return err
	}
	for i, b := range batches {
		b.Columns = columnsV1
		for _, r := range old[i].Rows {
			b.Ends = append(b.Ends, r.Offsets[1:]...)
		}
	}
	return nil
}

func unzipGob(data []byte, into any) error {
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	if err := gob.NewDecoder(zip).Decode(into); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, zip) // the checksum comes last
	return err
}
