package format

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
)

const (
	tarMagic    = "ustar"
	tarMagicEnd = 257 + len(tarMagic)
)

// An archive reads as its files, one after another, each of which starts on a line of its own.
type archive struct {
	*unpacker
	layers int
	next   func() (name string, content io.Reader, err error) // io.EOF after the last

	name    string
	file    io.ReadCloser // nil between files
	text    io.Reader
	midLine bool
	err     error
}

func (u *unpacker) openTar(source io.Reader, layers int) io.ReadCloser {
	files := tar.NewReader(source)
	return &archive{unpacker: u, layers: layers, next: func() (string, io.Reader, error) {
		for {
			header, err := files.Next()
			switch {
			case errors.Is(err, io.EOF):
				// The checksum of a compressed archive comes after its end.
				if _, err = io.Copy(io.Discard, source); err == nil {
					err = io.EOF
				}
				return "", nil, err
			case err != nil:
				return "", nil, explainCompression("tar", err)
			case header.Typeflag == tar.TypeReg:
				return header.Name, files, nil
			}
		}
	}}
}

// openZip puts the archive in a temporary file, since its index is at its end.
func (u *unpacker) openZip(source io.Reader, layers int) (io.ReadCloser, error) {
	kept, err := os.CreateTemp("", "agentvitals-")
	if err != nil {
		return nil, fmt.Errorf("unpacking a zip archive: %w", err)
	}
	os.Remove(kept.Name()) // it lasts while it is open
	size, err := io.Copy(kept, source)
	var index *zip.Reader
	if err == nil {
		index, err = zip.NewReader(kept, size)
	}
	if err != nil {
		return nil, errors.Join(explainCompression("zip", err), kept.Close())
	}
	files := index.File
	return stacked{&archive{unpacker: u, layers: layers, next: func() (string, io.Reader, error) {
		if len(files) == 0 {
			return "", nil, io.EOF
		}
		file := files[0]
		files = files[1:]
		content, err := file.Open()
		if err != nil {
			return "", nil, fmt.Errorf("%s in the archive: %w", file.Name, err)
		}
		return file.Name, &decompressed{u, content, "zip"}, nil
	}}, kept}, nil
}

func (a *archive) Read(p []byte) (int, error) {
	for a.err == nil && len(p) > 0 {
		if a.file == nil && a.midLine {
			p[0], a.midLine = '\n', false
			return 1, nil
		}
		if a.file == nil {
			a.err = a.openNext()
			continue
		}
		n, err := a.text.Read(p)
		if err == io.EOF {
			a.err = a.Close()
		} else if err != nil {
			a.err = fmt.Errorf("%s in the archive: %w", a.name, err)
		}
		if n > 0 {
			a.midLine = p[n-1] != '\n'
			return n, nil
		}
	}
	return 0, a.err
}

func (a *archive) openNext() error {
	name, content, err := a.next()
	if base := path.Base(name); err != nil || strings.HasPrefix(base, "._") || base == ".DS_Store" { // macOS adds these
		return err
	}
	file, err := a.open(content, a.layers+1)
	if err != nil {
		return fmt.Errorf("%s in the archive: %w", name, err)
	}
	a.name, a.file, a.text = name, file, Text(file)
	return nil
}

// Close closes the file that is being read.
func (a *archive) Close() (err error) {
	if a.file != nil {
		err, a.file = a.file.Close(), nil
	}
	return err
}
