package format_test

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/ulikunitz/xz"

	"github.com/agentvitals/agentvitals/ingest/format"
)

func csvCell(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

func TestExportsOfLogStores(t *testing.T) {
	a, b, c := native("a"), native("b"), native("c")
	hits := `{"took":3,"_shards":{"total":1},"hits":{"total":{"value":2},"hits":[{"_source":` + a +
		`},{"_source":{"file":"x","message":` +
		quote(b) + `}}]},"aggregations":{"x":[{"y":"]}"}]}}`
	const syslog = "Mar  2 09:15:04 gw1 nginx: "
	for name, test := range map[string]struct{ log, story string }{
		"a search's hits":         {hits + "\n" + c, "1:a 1:b 2:c"},
		"the same, pretty":        {pretty(hits, " ") + c, "11:a 19:b 34:c"},
		"lists one after another": {`{"Records":[` + a + `]}{"Records":[]}{"items":[` + b + `]}`, "1:a 1:b"},
		"a bad element in a list": {`{"Records":[` + a + `,{"x":-},` + b + `]}`, "1:a 1:rejected 1:b"},
		"a list that is cut off": {
			`{"Records":[` + a + "," + b[:9] + "\n" + `{"Records":[` + c + "]}\n" + cri(a), "1:a 1:rejected 2:c 3:a",
		},
		"what follows a list is cut":  {`{"Records":[` + a + `],"next":` + "\n" + b + "\n" + cri(c), "1:a 2:b 3:c"},
		"a message that quotes items": {`{"path":"/cart","items":[` + a + `],"x":-}`, "1:rejected"},
		"a program's own payload":     {`{"severity":"INFO","jsonPayload":{"cart":7}}`, "1:skipped"},

		"CSV": {
			"\uFEFF\"@timestamp\",Host,\"@message\"\r\n" + shipped + ",gw1," + csvCell(a) + "\r\n,,\r\n", "2:a",
		},
		"CSV with semicolons": {
			"sep=;\nDate;Message\n" + shipped + ";" + csvCell(a) + "\n" + shipped + ";ready", "1:skipped 3:a 4:skipped",
		},
		"CSV with tabs and no quote": {"Line\tTime\n" + "<134>" + a + "\t" + shipped, "2:a"},
		"CSV with stray quotes":      {"agent_id\tmethod\tpath\tstatus\na\tGET\t/\"\t200\nb\tGET\t/\"\t200", "2:a 3:b"},
		"CSV with line feeds": {
			"message,host\n" + csvCell(a+"\n") + ",gw1\n" + csvCell(pretty(b, " ")) + ",gw1\n" + csvCell(c) + ",gw1",
			"2:a 4:b 10:c",
		},
		"CSV that is cut off": {
			"host,message\ngw1," + csvCell(a)[:22] + "\ngw1," + csvCell(b) + "\nhost,message\ngw1," + csvCell(c),
			"2:rejected 3:b 5:c",
		},
		"CSV of text lines": {"time,_raw\n" + shipped + "," + csvCell(textLines["combined"]), "2:janitor"},
		"CSV of fields": {
			"time,agent_id,method,path,status\n" + shipped + ",a,PUT,\"/a,b\",200\n" + shipped + ",b,PUT",
			"2:a 3:rejected",
		},
		"CSV headed by a person": {"Agent ID,Method,Path,Status\na,PUT,/,200", "2:a"},
		"lines that end in CR":   {textLines["combined"] + "\r" + textLines["combined"] + "\r", "1:rejected"},
		"CSV with no heading":    {shipped + "," + csvCell(a), "1:rejected"},

		"stern, in colour": {
			"+ gw-6d5f9-x2x4q › nginx\n\x1b[32mshop\x1b[0m \x1b[32mgw-6d5f9-x2x4q\x1b[0m \x1b[36mnginx\x1b[0m " + a +
				"\ngw-0 nginx " + b, "1:skipped 2:a 3:b",
		},
		"compose, in colour": {"\x1b[36mgateway-1  | \x1b[0m" + a + "\n\x1b[0m" + b, "1:a 2:b"},
		"words like a pod":   {"got a body " + a + "\n" + cri("worker-1 got "+b), "1:rejected 2:rejected"},
		"months in any tongue": {
			"janv. 04 09:15:04 gw1 nginx[8]: " + a + "\n 3월 14 09:15:04 gw1 nginx[8]: " + b, "1:a 2:b",
		},
		"a repeated message":    {syslog + a + "\n" + syslog + "message repeated 2 times: [ " + b + "]", "1:a 2:b 2:b"},
		"the last one repeated": {syslog + a + "\nMar  2 09:15:04 gw1 last message repeated 2 times", "1:a 2:a 2:a"},
		"a repeat of nothing":   {syslog + "last message repeated 2 times", "1:rejected"},
		"too many repeats":      {syslog + "message repeated 999999999 times: [ " + a + "]\n" + b, "1:rejected 2:b"},
	} {
		t.Run(name, func(t *testing.T) {
			decodeWith(t, "", anyAgent, test.log).wantStory(t, test.story)
			slowly := &outcome{}
			if err := newDecoder(t, "").Decode(iotest.OneByteReader(strings.NewReader(test.log)),
				anyAgent, slowly); err != nil {
				t.Fatal(err)
			}
			slowly.wantStory(t, test.story)
		})
	}
}

func TestAListMayBeOfAnySize(t *testing.T) {
	const records = 3000
	log := `{"Records":[` + strings.Repeat(cloudLines["cloudtrail"]+",", records-1) + cloudLines["cloudtrail"] + "]}"
	for _, log := range []string{log, pretty(log, "  ")} {
		sink := &counter{}
		if err := newDecoder(t, "").Decode(strings.NewReader(log), format.Defaults{}, sink); err != nil ||
			*sink != (counter{accepted: records}) {
			t.Errorf("%+v, %v", sink, err)
		}
	}
}

func TestATimeThatIsNotUnderstoodIsNeverQuietlyReplaced(t *testing.T) {
	decode(t, post(`"createdAt":"2026-03-02T09:15:04Z"`)).wantWarnings(t, "unknown field", `if "createdAt" is its time`)
	decode(t, "Mar  2 09:15:04 gw1 api: "+native("a")).wantWarnings(t, "names no year")
	decode(t, `{"date":"2 March","log":`+quote(native("a"))+`}`).wantStory(t, "1:rejected")
	nested := strings.Replace(oneRequest["envoy"], `"2026-03-02T09:15:04.120Z"`, `{"seconds":1772442904}`, 1)
	decode(t, nested).wantWarnings(t, "dated by its arrival")
}

func TestASubrequestIsToldFromARetryUnderOneID(t *testing.T) {
	line := func(end, took string) string {
		return fmt.Sprintf(
			`{"msec":"1772442904.%s","request_time":"0.%s","request_id":"%032d","request":"PUT /a HTTP/1.1","status":200,"http_x_agent_id":"a"}`+"\n", end, took, 7)
	}
	for log, isSubrequest := range map[string]bool{
		line("102", "002") + line("120", "020"): true,
		line("100", "002") + line("120", "020"): false, // it ended as the next began
		line("120", "020") + line("120", "020"): false, // it was delivered twice
	} {
		o := decode(t, log)
		wantEqual(t, o.records[1].AfterSubrequests, isSubrequest)
		wantEqual(t, strings.Contains(strings.Join(o.warnings, ""), "log_subrequest"), isSubrequest)
	}
}

func packed(pack func(io.Writer) io.WriteCloser, text string) string {
	var out strings.Builder
	w := pack(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func gzipOf(text string) string {
	return packed(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }, text)
}

func xzOf(text string) string {
	return packed(func(w io.Writer) io.WriteCloser {
		x, _ := xz.WriterConfig{DictCap: 4096}.NewWriter(w)
		return x
	}, text)
}

// tarOf and zipOf take names and contents in turn.
func tarOf(files ...string) string {
	var out strings.Builder
	w := tar.NewWriter(&out)
	for file := range slices.Chunk(files, 2) {
		_ = w.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))})
		_, _ = io.WriteString(w, file[1])
	}
	w.Close()
	return out.String()
}

func zipOf(files ...string) string {
	var out strings.Builder
	w := zip.NewWriter(&out)
	for file := range slices.Chunk(files, 2) {
		content, _ := w.Create(file[0])
		_, _ = io.WriteString(content, file[1])
	}
	w.Close()
	return out.String()
}

func unpack(data string, limit int64) (string, error) {
	r, err := format.DecompressWithin(strings.NewReader(data), limit)
	if err != nil {
		return "", err
	}
	defer r.Close()
	plain, err := io.ReadAll(io.LimitReader(r, 4*limit))
	return string(plain), err
}

func TestAnArchiveReadsAsItsFilesInTurn(t *testing.T) {
	files := []string{
		"logs/", "", "logs/._a.log", "\x00\x05", "logs/a.log", "\uFEFFone", "logs/b.log.gz", gzipOf("two\n"),
		"c.log.xz", xzOf("three"),
	}
	for name, data := range map[string]string{
		"tar": tarOf(files...), "tar.gz": gzipOf(tarOf(files...)), "tar.xz": xzOf(tarOf(files...)),
		"zip": zipOf(files...),
	} {
		if got, err := unpack(data, 1<<20); got != "one\ntwo\nthree\n" || err != nil {
			t.Errorf("%s gives %q, %v", name, got, err)
		}
	}
	cut := tarOf("a.log", "one\n", "b.log", strings.Repeat("two\n", 500))[:1540]
	if got, err := unpack(cut, 1<<20); got != "one\ntwo\n" || err == nil ||
		!strings.Contains(err.Error(), "b.log in the archive") {
		t.Errorf("a cut archive gives %q, %v", got, err)
	}
	if _, err := unpack(gzipOf(tarOf("._hidden", strings.Repeat("x", 1<<16))), 1<<12); !errors.Is(err,
		format.ErrTooLarge) {
		t.Errorf("what is passed over must count towards the limit: %v", err)
	}
	nested := "one"
	for range 8 {
		nested = gzipOf(nested)
	}
	if _, err := unpack(nested, 1<<20); err == nil || !strings.Contains(err.Error(), "more than 5 times") {
		t.Errorf("got %v", err)
	}
}
