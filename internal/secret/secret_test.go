package secret_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/agentvitals/agentvitals/internal/secret"
	"github.com/agentvitals/agentvitals/internal/strictyaml"
)

func TestSources(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TOKEN", "from the environment")
	for name, content := range map[string]string{"token": "from a file\r\n", "blank": "\n", "notepad": "\ufeffab\r\n",
		"powershell": "\xff\xfea\x00b\x00\r\x00\n\x00"} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]string{
		"as it is":              "as it is",
		"012345":                "012345",
		"{env: TOKEN}":          "from the environment",
		"{file: token}":         "from a file",
		"{file: notepad}":       "ab",
		"{file: powershell}":    "ab",
		"{env: PASTED_HERE}":    "unreadable: the environment variable that it names is not set",
		"{file: pasted-here}":   "unreadable: the file that it names cannot be read: no such file or directory",
		"{file: blank}":         "unreadable: the file that it names is empty",
		"{vault: x}":            "invalid: f:1: give a secret as text, as {env: NAME} or as {file: PATH}",
		"{env: A, file: token}": "invalid: f:1: give a secret as text, as {env: NAME} or as {file: PATH}",
	} {
		var s secret.Secret
		err := strictyaml.Unmarshal("f", []byte(text), &s)
		got := s.Reveal()
		if err != nil {
			got = "invalid: " + err.Error()
		} else if s.Err() != nil {
			got = "unreadable: " + s.Err().Error()
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestASecretCannotBePrintedByAccident(t *testing.T) {
	config := struct{ Token any }{secret.New("PRIVATE")}
	asJSON, _ := json.Marshal(config)
	asYAML, _ := yaml.Marshal(config)
	if printed := fmt.Sprintf("%v %+[1]v %#[1]v %[1]s %[1]q %s %s", config, asJSON, asYAML); strings.Contains(printed,
		"PRIVATE") {
		t.Error(printed)
	}
}
