package controlplane_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnImportRefusesTwoColumnsForOneField(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	refused := p.startImport("column=url=old&column=url=new", "old,new\nhttps://example.com/,https://example.org/\n")
	assert.Equal(t, "column_twice", refused.Code)
}
