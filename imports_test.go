package agentvitals_test

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/agentvitals/agentvitals/"

// layers lists directories from the ground up. A package belongs to the longest entry that holds it,
// and may import only from its own entry and from lower layers.
var layers = [][]string{
	{"internal"},
	{"ingest/request", "alerts/notify"},
	{"ingest/format", "metrics"},
	{"ingest", "metrics/retries", "alerts/rules", "middleware"},
	{"alerts", "contract"},
	{"brake", "erasure", "reports", "dashboards"},
	{"server/access", "server/monitoring", "server/degraded"},
	{"server/config", "server/endpoint", "server/runbook"},
	{"server/api", "server/web"},
	{"server"},
	{"simulate"},
	{"cmd"},
}

// forbidden are imports that the layers would allow.
var forbidden = map[string][]string{
	"internal/store": {module + "internal/engine"},
	"alerts/rules":   {module + "internal/store", "github.com/ClickHouse/clickhouse-go/v2"},
}

func place(path string) (entry string, layer int) {
	layer = -1
	for i, entries := range layers {
		for _, dir := range entries {
			if strings.HasPrefix(path+"/", dir+"/") && len(dir) > len(entry) {
				entry, layer = dir, i
			}
		}
	}
	return entry, layer
}

func TestNoImportRunsUpward(t *testing.T) {
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || dir == "." {
			return err
		}
		if dir == "bench" || entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if pkg, err := build.ImportDir(dir, 0); err == nil && len(pkg.GoFiles) > 0 {
			checkImports(t, dir, pkg.Imports)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func checkImports(t *testing.T, dir string, imports []string) {
	entry, layer := place(dir)
	if layer < 0 {
		t.Errorf("%s is in no layer", dir)
	}
	for _, imported := range imports {
		target, ours := strings.CutPrefix(imported, module)
		targetEntry, targetLayer := place(target)
		if upward := ours && targetEntry != entry && targetLayer >= layer; upward ||
			slices.Contains(forbidden[dir], imported) {
			t.Errorf("%s must not import %s", dir, target)
		}
	}
}
