package store

import (
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"
)

func TestAnOldServerIsToldWhichVersionIsNeeded(t *testing.T) {
	for _, old := range []proto.Version{{Major: 18, Minor: 16}, {Major: 25, Minor: 12}, {Major: 26, Minor: 2}} {
		if err := checkVersion(old); err == nil || !strings.Contains(err.Error(), "needs 26.3 or later") {
			t.Errorf("%v: %v", old, err)
		}
	}
	if err := checkVersion(proto.Version{Major: 26, Minor: 3}); err != nil {
		t.Error(err)
	}
}
