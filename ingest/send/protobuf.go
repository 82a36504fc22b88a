package send

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/agentvitals/agentvitals/ingest/format"
)

const maxBodyBytes = 32 << 20 // the service's limit

// readProtobuf gathers a file of OTLP export requests. It is a run of
// resources, each a tag, a length and a message, and counts as one long line.
func (b *batcher) readProtobuf(input *bufio.Reader) error {
	b.firstLine, b.startLine, b.endLine = 1, 1, 1
	for b.err == nil {
		head, err := input.Peek(1 + binary.MaxVarintLen32)
		if len(head) == 0 && errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		length, width := binary.Uvarint(head[1:])
		if head[0] != '\n' || width <= 0 || length > 1<<30 {
			return errors.New("the rest of the file is not OTLP protobuf")
		}
		size := 1 + width + int(length)
		if size > maxBodyBytes {
			b.refuse(format.Problem{Line: 1, Message: "an OTLP resource is larger than the limit of 32 MiB"})
			if _, err := input.Discard(size); err != nil {
				return err
			}
			continue
		}
		resource := make([]byte, size)
		if _, err := io.ReadFull(input, resource); err != nil {
			return fmt.Errorf("reading an OTLP resource: %w", err)
		}
		if len(b.body) == 0 {
			b.fingerprint = b.fingerprint.with(resource)
		} else if len(b.body)+size > batchBytes {
			b.post()
			b.part++
		}
		b.body = append(b.body, resource...)
	}
	return b.err
}
