package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

type decodeCommand struct {
	Requests int `default:"2000" help:"Requests in the body."`
}

// tally is a format.Sink that only counts.
type tally struct{ accepted int }

func (t *tally) Accept(format.Position, *request.Record) error { t.accepted++; return nil }
func (*tally) Skip(format.Position, *request.Record)           {}
func (*tally) Reject(format.Position, string, string)          {}
func (*tally) Warn(string)                                     {}

func (cmd *decodeCommand) Run(_ context.Context, b *bench) error {
	t, err := newTraffic(cmd.Requests, 1000, cmd.Requests, true)
	if err != nil {
		return err
	}
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(t.otlp[0])
	if err != nil {
		return err
	}
	asJSON, marshalErr := new(ptrace.JSONMarshaler).MarshalTraces(traces)
	decoder, err := format.New(format.Config{})
	if err := errors.Join(marshalErr, err); err != nil {
		return err
	}
	var rows [][]string
	var none format.Defaults
	for _, encoding := range []struct {
		name   string
		decode func(*tally) error
	}{
		{"native", func(to *tally) error { return decoder.Decode(bytes.NewReader(t.native[0]), none, to) }},
		{"OTLP protobuf", func(to *tally) error { return decoder.DecodeOTLP(t.otlp[0], false, none, to) }},
		{"OTLP JSON", func(to *tally) error { return decoder.DecodeOTLP(asJSON, true, none, to) }},
	} {
		var took []time.Duration
		for range 101 {
			sink, began := &tally{}, time.Now()
			if err := errors.Join(encoding.decode(sink), isAll(sink.accepted, cmd.Requests, "accepted")); err != nil {
				return fmt.Errorf("%s: %w", encoding.name, err)
			}
			took = append(took, time.Since(began))
		}
		each := quantile(took, 0.5).Seconds() * 1e6 / float64(cmd.Requests)
		rows = append(rows, []string{encoding.name, fmt.Sprintf("%.1f µs", each)})
	}
	table([]string{"decoding", "a request"}, rows)
	b.headline("decoding an OTLP JSON span", rows[len(rows)-1][1])
	return nil
}
