package db

import (
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed migrations
var migrationFiles embed.FS

// firstRelease is the only file with more than one statement.
const firstRelease = "0001-0088_first_release.sql"

// A migration takes the schema from one version to the next. Its statement is empty for a dialect
// that needs none.
type migration struct{ name, mysql, sqlite string }

// migrations returns the embedded migrations. The one at index i produces version i+1.
var migrations = sync.OnceValue(func() []migration {
	all, err := readMigrations(migrationFiles)
	if err != nil {
		panic(err) // The files are part of the program.
	}
	return all
})

var (
	migrationName = regexp.MustCompile(`^((\d{4})_\w+)(?:\.(mysql|sqlite))?\.sql$`)
	commentLine   = regexp.MustCompile(`(?m)^\s*--.*$`)
	createTable   = regexp.MustCompile(`^CREATE TABLE (\w+)`)
	dropTable     = regexp.MustCompile(`^DROP TABLE (\w+)`)
	// SQLite would give a VARBINARY column numeric affinity, and turn the code "007" into 7. Its
	// TEXT is compared byte for byte.
	varbinary = regexp.MustCompile(`VARBINARY\(\d+\)`)
)

func readMigrations(files fs.FS) ([]migration, error) {
	entries, err := fs.ReadDir(files, "migrations")
	if err != nil {
		return nil, err
	}
	var all []migration
	for _, entry := range entries {
		text, err := fs.ReadFile(files, "migrations/"+entry.Name())
		if err != nil {
			return nil, err
		}
		all, err = appendFile(all, entry.Name(), splitStatements(string(text)))
		if err != nil {
			return nil, fmt.Errorf("migrations/%s: %w", entry.Name(), err)
		}
	}
	return all, nil
}

// appendFile adds the statements of one file to the migrations. A dialect's own file overrides the common one.
func appendFile(all []migration, file string, statements []string) ([]migration, error) {
	if file == firstRelease {
		for i, statement := range statements {
			all = append(all, migration{fmt.Sprintf("%04d_first_release", i+1), statement, forSQLite(statement)})
		}
		return all, nil
	}
	parts := migrationName.FindStringSubmatch(file)
	if parts == nil {
		return nil, fmt.Errorf("name it like %04d_what_it_does.sql", len(all)+1)
	}
	if len(statements) != 1 {
		return nil, fmt.Errorf("it has %d statements, and must have one", len(statements))
	}
	name := parts[1]
	dialect := parts[3]
	if len(all) == 0 || all[len(all)-1].name != name {
		number, _ := strconv.Atoi(parts[2]) // The pattern allows only digits.
		if number != len(all)+1 {
			return nil, fmt.Errorf("its number is taken or leaves a gap; the next one is %04d", len(all)+1)
		}
		all = append(all, migration{name: name})
	}
	m := &all[len(all)-1]
	if dialect == "mysql" || dialect == "" && m.mysql == "" {
		m.mysql = statements[0]
	}
	if dialect == "sqlite" || dialect == "" && m.sqlite == "" {
		m.sqlite = forSQLite(statements[0])
	}
	return all, nil
}

// splitStatements returns the statements of a file without their comments. A statement ends with a
// semicolon at the end of a line.
func splitStatements(text string) []string {
	var statements []string
	for part := range strings.SplitSeq(commentLine.ReplaceAllString(text, "")+"\n", ";\n") {
		if statement := strings.TrimSpace(part); statement != "" {
			statements = append(statements, statement)
		}
	}
	return statements
}

func forSQLite(statement string) string {
	return strings.ReplaceAll(varbinary.ReplaceAllString(statement, "TEXT"), " CHARSET utf8mb4", "")
}

// NewestVersion returns the version of the schema that this program works with.
func NewestVersion() int { return len(migrations()) }

// Tables returns the names of the tables that a version of the schema has.
func Tables(version int) []string {
	var names []string
	for _, m := range migrations()[:version] {
		if created := createTable.FindStringSubmatch(m.mysql); created != nil {
			names = append(names, created[1])
		}
		if dropped := dropTable.FindStringSubmatch(m.mysql); dropped != nil {
			names = slices.DeleteFunc(names, func(name string) bool { return name == dropped[1] })
		}
	}
	return names
}
