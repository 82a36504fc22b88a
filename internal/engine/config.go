package engine

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the templates
	"fmt"
	"os"
	"path/filepath"
	"text/template"
)

//go:embed config.xml.tmpl
var configTemplates string

// writeConfig writes config.xml and users.xml into the engine's directory.
func (e *Engine) writeConfig() error {
	templates := template.Must(template.New("").Funcs(template.FuncMap{
		"percent": func(share, n int64) int64 { return n * share / 100 },
		"sha256":  func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) },
	}).Parse(configTemplates))
	values := struct {
		Options
		User, ReadUser, UsersFile, BackupDir string
	}{e.options, User, readUser, e.file("users.xml"), e.BackupDir()}

	for _, name := range []string{"config.xml", "users.xml"} {
		var text bytes.Buffer
		if err := templates.ExecuteTemplate(&text, name, values); err != nil {
			return err
		}
		if err := os.WriteFile(e.file(name), text.Bytes(), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// BackupDir is the only place that BACKUP may write to and RESTORE may read from.
func (e *Engine) BackupDir() string { return e.file("backups") }

func (e *Engine) file(name string) string { return filepath.Join(e.options.Dir, name) }
