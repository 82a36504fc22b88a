package format_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

func pretty(text, indent string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(text), "", indent); err != nil {
		panic(err)
	}
	return out.String()
}

func TestFraming(t *testing.T) {
	a, b, c := native("a"), native("b"), native("c")
	huge := `{"x":"` + strings.Repeat("x", 3*format.MaxRecordBytes) + `"}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + native("봇"))
	for name, test := range map[string]struct{ log, story string }{
		"nothing":                           {" \n\n", ""},
		"blank lines and CRLF":              {"\n" + a + "\r\n\r\n  " + b + " \r\n" + c, "2:a 4:b 5:c"},
		"byte-order marks":                  {"\uFEFF" + a + "\n\uFEFF" + b, "1:a 2:b"},
		"UTF-16":                            {utf16, "1:a 2:봇"},
		"NULs after a truncation":           {"\x00\x00\x00" + a, "1:a"},
		"joined objects":                    {a + b + " " + c, "1:a 1:b 1:c"},
		"lines that end in commas":          {a + ",\n" + b + ",\n", "1:a 2:b"},
		"arrays":                            {"[" + a + "," + b + "][]\n[" + c + "]", "1:a 1:b 2:c"},
		"an element on each line":           {"[\n" + a + ",\n" + b + "\n]\n", "2:a 3:b"},
		"a pretty array":                    {pretty("["+a+","+b+"]", "  "), "2:a 8:b"},
		"pretty objects":                    {pretty(a, "\t") + "\n" + pretty(b, ""), "1:a 7:b"},
		"braces in a string":                {"[" + native(`}\"{`) + "," + b + "]", `1:}"{ 1:b`},
		"a cut first line":                  {a[9:] + "\n" + b, "1:rejected 2:b"},
		"a cut last line":                   {a + "\n" + b[:20], "1:a 2:rejected"},
		"a cut after a colon":               {`{"a":` + "\n" + b + "\n" + c, "1:rejected 2:b 3:c"},
		"a cut before prefixed lines":       {`{"a":1,` + "\n" + cri(b) + "\n" + cri(c), "1:rejected 2:b 3:c"},
		"a cut array before prefixed lines": {"[" + a + `,{"x` + "\n" + cri(b), "1:a 1:rejected 2:b"},
		"text between records":              {a + "\nhello\n" + b, "1:a 2:rejected 3:b"},
		"a message that quotes a record": {
			"bad body: " + a + "\n" + cri("bad body: "+b) + "\n" + cri(c), "1:rejected 2:rejected 3:c",
		},
		"text after a record": {a + " hello\n" + b, "1:a 1:rejected 2:b"},
		"a bad element": {
			"[" + a + `,{"x":-,"y":1},null,"{,",7,` + b + "]", "1:a 1:rejected 1:rejected 1:rejected 1:rejected 1:b",
		},
		"a bad pretty element": {
			strings.Replace(pretty("["+a+","+b+"]", " "), "200", "-", 1), "2:rejected 8:b",
		},
		"an open quote, pretty": {
			strings.Replace(pretty("["+a+","+b+"]", " "), `"GET"`, `"GET`, 1), "2:rejected 8:b",
		},
		"a cut pretty object": {pretty(a, " ")[:30] + "\n" + pretty(b, " "), "1:rejected 4:b"},
		"a huge line":         {a + "\n" + huge + "\n" + b, "1:a 2:rejected 3:b"},
		"a huge cut line":     {a + "\n" + huge[:len(huge)-2] + "\n" + b, "1:a 2:rejected 3:b"},
		"a huge line of text": {huge[1:] + "\n" + b, "1:rejected 2:b"},
		"a huge element": {
			"[" + a + ",\n" + pretty(huge, " ") + "," + b + "]", "1:a 2:rejected 4:b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			decode(t, test.log).wantStory(t, test.story)
			slowly := &outcome{}
			if err := newDecoder(t, "").Decode(iotest.OneByteReader(strings.NewReader(test.log)), format.Defaults{},
				slowly); err != nil {
				t.Fatal(err)
			}
			slowly.wantStory(t, test.story)
		})
	}
}

func TestEntriesOnOneLineHaveTheirOwnPositions(t *testing.T) {
	a := native("a")
	o := decode(t, "["+a+",7,"+a+"]\n"+a)
	wantEqual(t, o.positions, []format.Position{{Line: 1}, {Line: 1, Index: 2}, {Line: 2}})
}

func TestAnArrayThatEndsEarlyIsNoticed(t *testing.T) {
	decode(t, "["+native("a")+",").wantWarnings(t, "cut short")
}

func TestALineCutAnywhereCostsNoOtherLine(t *testing.T) {
	decoder := newDecoder(t, "")
	for name, line := range oneRequest {
		for cut := 1; cut < len(line); cut++ {
			for _, piece := range []string{line[:cut], line[cut:]} {
				o := &outcome{}
				log := native("a") + "\n" + piece + "\n" + native("b") + "\n" + native("c")
				if err := decoder.Decode(strings.NewReader(log), format.Defaults{}, o); err != nil {
					t.Fatal(err)
				}
				if got := strings.Join(o.story, " "); len(o.records) != 3 ||
					!strings.HasSuffix(got, "2:rejected 3:b 4:c") {
					t.Errorf("%s, cut to %s\ngives %s", name, piece, got)
				}
			}
		}
	}
}

// counter is a sink that keeps nothing.
type counter struct{ accepted, others int }

func (c *counter) Accept(format.Position, *request.Record) error { c.accepted++; return nil }
func (c *counter) Skip(format.Position, *request.Record)         { c.others++ }
func (c *counter) Reject(format.Position, string, string)        { c.others++ }
func (*counter) Warn(string)                                     {}

func repeated(text string, times int) io.Reader {
	readers := make([]io.Reader, times)
	for i := range readers {
		readers[i] = strings.NewReader(text)
	}
	return io.MultiReader(readers...)
}

func TestMemoryDoesNotGrowWithTheLog(t *testing.T) {
	const blocks, perBlock = 100, 1000
	text := strings.NewReader
	for name, test := range map[string]struct {
		log      io.Reader
		accepted int
	}{
		"lines": {repeated(strings.Repeat(oneRequest["nginx"]+"\n", perBlock), blocks), blocks * perBlock},
		"one array": {
			io.MultiReader(text("["), repeated(strings.Repeat(oneRequest["native"]+",", perBlock), blocks), text("]")),
			blocks * perBlock,
		},
		"one record": {
			io.MultiReader(text(`{"x":"`), repeated(strings.Repeat("x", 1<<19), blocks), text(`"}`+native("a"))), 1,
		},
	} {
		decoder, sink := newDecoder(t, ""), &counter{}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if err := decoder.Decode(test.log, format.Defaults{}, sink); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		if bytes, count := after.TotalAlloc-before.TotalAlloc,
			after.Mallocs-before.Mallocs; sink.accepted != test.accepted || bytes > 4<<20 || count > 5000 {
			t.Errorf("%s: %d records took %d bytes in %d allocations", name, sink.accepted, bytes, count)
		}
	}
}

type fullSink struct{ counter }

var errFull = errors.New("full")

func (f *fullSink) Accept(format.Position, *request.Record) error { f.accepted++; return errFull }

func TestErrorsOfTheReaderAndTheSinkEndTheDecoding(t *testing.T) {
	decoder, log := newDecoder(t, ""), strings.Repeat(native("a")+"\n", 20)
	full := &fullSink{}
	if err := decoder.Decode(strings.NewReader(log), format.Defaults{}, full); !errors.Is(err, errFull) ||
		full.accepted != 1 {
		t.Errorf("got %v after %d records", err, full.accepted)
	}
	o := &outcome{}
	broken := io.MultiReader(strings.NewReader(log+`{"agent_`), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := decoder.Decode(broken, format.Defaults{}, o); !errors.Is(err, io.ErrUnexpectedEOF) || len(o.story) != 20 {
		t.Errorf("got %v after %v", err, o.story)
	}
}

func TestSplitEntriesDecodeAsTheWholeLogDoes(t *testing.T) {
	a := oneRequest["native"]
	pieces := []string{
		a, "[" + a + "," + a + "]", pretty(a, " "), a + a, "", "hello", a[:30], `{"x":-,"y":1}`, cri(a), docker(a),
		strings.Join(criPieces(a, 50), "\n"), otlpLogs(`{"body":{"stringValue":` + quote(a) + `}}`),
	}
	rapid.Check(t, func(r *rapid.T) {
		log := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8).Draw(r, "pieces"), "\n")
		decoder, batches, batch := newDecoder(t, ""), &outcome{}, ""
		err := format.Split(strings.NewReader(log), func(e format.Entry) error {
			if batch += string(e.Text) + "\n"; e.Continued {
				return nil
			}
			defer func() { batch = "" }()
			return decoder.Decode(strings.NewReader(batch), format.Defaults{}, batches)
		}, func(p format.Problem) { batches.Reject(format.Position{Line: p.Line}, p.Field, p.Message) })
		if whole := decode(t, log); err != nil || len(batches.records) != len(whole.records) ||
			len(batches.problems) != len(whole.problems) {
			r.Fatalf("in batches: %v %v; whole: %v", batches.story, err, whole.story)
		}
	})
}

func TestSplitDoesNotWaitForTheNextLine(t *testing.T) {
	reader, writer := io.Pipe()
	entries := make(chan string)
	go func() {
		defer close(entries)
		_ = format.Split(format.Text(reader), func(e format.Entry) error {
			entries <- string(e.Text)
			return nil
		}, func(format.Problem) {})
	}()
	for _, line := range []string{native("a"), "[NOTICE] hi", `{"x":-}`, `{"cut":"of`, cri(native("a"))} {
		if _, err := io.WriteString(writer, line+"\n"); err != nil {
			t.Fatal(err)
		}
		wantEqual(t, <-entries, line)
	}
	writer.Close()
	<-entries
}

func TestDecompress(t *testing.T) {
	log := strings.Repeat(oneRequest["nginx"]+"\n", 50)
	var gzipped bytes.Buffer
	w := gzip.NewWriter(&gzipped)
	_, _ = io.WriteString(w, log)
	w.Close()
	encoder, _ := zstd.NewWriter(nil)
	gz, zst := gzipped.String(), string(encoder.EncodeAll([]byte(log), nil))
	read := func(data string) (string, error) {
		r, err := format.Decompress(strings.NewReader(data))
		if err != nil {
			return "", err
		}
		defer r.Close()
		plain, err := io.ReadAll(r)
		return string(plain), err
	}
	for data, want := range map[string]string{
		"": "", "{}": "{}", log: log, gz: log, gz + gz: log + log, zst: log, zst + zst: log + log,
	} {
		if got, err := read(data); err != nil || got != want {
			t.Errorf("%.8q gives %d bytes and %v, want %d bytes", data, len(got), err, len(want))
		}
	}
	for data, want := range map[string]string{
		gz[:3]:                                 "gzip data is truncated",
		gz[:len(gz)/2]:                         "gzip data is truncated",
		gz[:len(gz)-8] + "12345678":            "gzip data is corrupt",
		zst[:len(zst)/2]:                       "zstd data is truncated",
		"\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00": "window over 32 MiB",
	} {
		if _, err := read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
