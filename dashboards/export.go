package dashboards

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// PasswordVariable is the variable of Grafana's environment from which an
// exported data source takes its password, so that no file holds it.
const PasswordVariable = "AGENTVITALS_GRAFANA_DB_PASSWORD"

// A provider tells Grafana where to find dashboards.
type provider struct {
	Name      string            `yaml:"name"`
	Type      string            `yaml:"type"`
	Folder    string            `yaml:"folder"`
	FolderUID string            `yaml:"folderUid"`
	Options   map[string]string `yaml:"options"`
}

// Export writes provisioning files into dir, which Grafana will see as
// mountedAt, and returns their paths. It leaves other files alone.
func Export(dir, mountedAt string, s Setup) (written []string, err error) {
	files, err := provisioning(mountedAt, s)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		name := filepath.Join(dir, f.name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return written, err
		}
		if err := os.WriteFile(name, f.text, 0o644); err != nil {
			return written, err
		}
		written = append(written, name)
	}
	return written, nil
}

type file struct {
	name string
	text []byte
}

func provisioning(mountedAt string, s Setup) ([]file, error) {
	const dashboardDir = "dashboards/" + folder
	sources, err := provisioningFile("datasources", s.sources("$"+PasswordVariable))
	if err != nil {
		return nil, err
	}
	providers, err := provisioningFile("providers", []provider{{
		Name: folder, Type: "file", Folder: folder, FolderUID: folder,
		Options: map[string]string{"path": path.Join(mountedAt, dashboardDir)},
	}})
	if err != nil {
		return nil, err
	}
	files := []file{{"datasources/" + folder + ".yaml", sources}, {"dashboards/" + folder + ".yaml", providers}}
	all, err := Build(s.PublicURL)
	for _, d := range all {
		files = append(files, file{path.Join(dashboardDir, strings.TrimPrefix(d.UID, folder+"-")+".json"), d.JSON})
	}
	return files, err
}

func provisioningFile(key string, list any) ([]byte, error) {
	text := bytes.NewBufferString("# Written by `agentvitals grafana export`.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := encoder.Encode(map[string]any{"apiVersion": 1, key: list})
	return text.Bytes(), err
}
