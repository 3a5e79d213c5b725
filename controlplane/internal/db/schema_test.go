package db

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A release adds a row here. The hash covers the statements of both dialects up to that version.
func TestReleasedMigrationsNeverChange(t *testing.T) {
	for version, want := range map[int]string{
		88: "b80287bfc8367050789ec8ad97855e8cede15c88a2bea34481c9e80410f9959f",
	} {
		hash := sha256.New()
		for _, m := range migrations()[:version] {
			fmt.Fprintf(hash, "%s;\n%s;\n", m.mysql, m.sqlite)
		}
		assert.Equal(t, want, fmt.Sprintf("%x", hash.Sum(nil)),
			"add a migration instead of changing one up to %d", version)
	}
}

func folderOf(files map[string]string) fstest.MapFS {
	folder := fstest.MapFS{}
	for name, text := range files {
		folder["migrations/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	return folder
}

func TestMigrationFilesAreReadPerDialect(t *testing.T) {
	got, err := readMigrations(folderOf(map[string]string{
		"0001_both.sql":          "-- A comment;\nCREATE TABLE t (a VARBINARY(8) NOT NULL) CHARSET utf8mb4;\n",
		"0002_differ.mysql.sql":  "DROP INDEX i ON t;\n",
		"0002_differ.sqlite.sql": "DROP INDEX i;",
		"0003_one.mysql.sql":     "ALTER TABLE t MODIFY a TEXT NOT NULL;\n",
	}))
	require.NoError(t, err)
	assert.Equal(t, []migration{
		{"0001_both", "CREATE TABLE t (a VARBINARY(8) NOT NULL) CHARSET utf8mb4", "CREATE TABLE t (a TEXT NOT NULL)"},
		{"0002_differ", "DROP INDEX i ON t", "DROP INDEX i"},
		{"0003_one", "ALTER TABLE t MODIFY a TEXT NOT NULL", ""},
	}, got)
}

func TestBadMigrationFilesAreRefused(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"0001_b.sql: its number is taken": {"0001_a.sql": "A;", "0001_b.sql": "B;"},
		"the next one is 0002":            {"0001_a.sql": "A;", "0003_b.sql": "B;"},
		"it has 2 statements":             {"0001_a.sql": "A;\nB;\n"},
		"it has 0 statements":             {"0001_a.sql": "-- Nothing.\n"},
		"name it like 0001_":              {"0001_a.mariadb.sql": "A;"},
	} {
		_, err := readMigrations(folderOf(files))
		assert.ErrorContains(t, err, want)
	}
}
