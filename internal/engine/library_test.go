package engine

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestALibraryWithAnotherDigestIsRefused(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zip)
	tarball := filepath.Join(t.TempDir(), "package.tgz")
	if err := errors.Join(archive.AddFS(fstest.MapFS{"package/" + libraryName: {Data: []byte("something else")}}),
		archive.Close(), zip.Close(), os.WriteFile(tarball, packed.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	linux, _ := releaseFor("linux/amd64")

	if err := unpack(tarball, tarball+".so", linux.sha256); err == nil ||
		!strings.Contains(err.Error(), "its SHA-256 is") {
		t.Errorf("got %v", err)
	}
}
