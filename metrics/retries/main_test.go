package retries_test

import (
	"testing"

	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }
