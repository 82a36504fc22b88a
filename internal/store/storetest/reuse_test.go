package storetest

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

func TestADatabaseIsReusedEmptyUnlessItsSchemaWasChanged(t *testing.T) {
	if os.Getenv("AGENTVITALS_TEST_SHARDED") != "" {
		t.Skip("a cluster's databases are not reused")
	}
	var names []string
	for _, change := range []string{"INSERT INTO requests (status) VALUES (200)", "DROP VIEW silences", "SELECT 1"} {
		t.Run(change, func(t *testing.T) {
			db := New(t)
			names = append(names, db.Name())
			var rows uint64
			if err := db.QueryRow(t.Context(), "SELECT count() FROM requests").Scan(&rows); err != nil || rows != 0 {
				t.Errorf("it has %d requests (%v)", rows, err)
			}
			if err := db.Exec(t.Context(), change); err != nil {
				t.Fatal(err)
			}
		})
	}
	if names[0] != names[1] || names[1] == names[2] {
		t.Errorf("the databases were %v", names)
	}
}
