package atomicfile_test

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/agentvitals/agentvitals/internal/atomicfile"
)

func TestAFailedWriteLeavesTheEarlierFileAndNothingElse(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(text string, failure error) error {
		return atomicfile.Write("state", func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, failure)
		})
	}
	if err := write("whole", nil); err != nil {
		t.Fatal(err)
	}
	if err := write("hal", io.ErrUnexpectedEOF); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the failure is reported as %v", err)
	}
	text, _ := os.ReadFile("state")
	files, _ := os.ReadDir(".")
	if info, err := files[0].Info(); err != nil || string(text) != "whole" || len(files) != 1 || info.Mode() != 0o600 {
		t.Errorf("it holds %q, among %v (%v)", text, files, err)
	}
}
