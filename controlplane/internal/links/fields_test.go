package links

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

func TestEveryStoredFieldCanBeSet(t *testing.T) {
	stored := jsonFields(reflect.TypeFor[Spec]())
	for _, f := range allFields {
		delete(stored, f.Name)
	}
	// These two are set through Op.Disabled and Op.Reason.
	delete(stored, "disabled")
	delete(stored, "disabled_reason")
	assert.Empty(t, stored, "add the field to Fields")
}

func TestOnlyTheTimesAreConvertedBeforeTheyAreStored(t *testing.T) {
	var converted []string
	for _, f := range allFields {
		if f.converted {
			converted = append(converted, f.Name)
		}
	}
	assert.Equal(t, []string{"starts_at", "expires_at"}, converted, "store the converted value in applyTo")
}

func TestAModeratorCanEditNoFieldInAnotherWorkspace(t *testing.T) {
	l := Link{ID: 1, Workspace: owner.Workspace}
	actor := moderator.In(l.Workspace)
	disable := Op{ID: l.ID, Disabled: patch.Set(true)}
	require.NoError(t, authorizeEdit(actor, &disable, l))

	for _, f := range allFields {
		op := disable
		input := f.input(&op.Fields)
		input.SetAny(input.Any())
		assert.Equal(t, "forbidden", problem.Code(authorizeEdit(actor, &op, l)), f.Name)
	}
}

func TestEveryScalarFieldSurvivesTheDatabase(t *testing.T) {
	f := newFixture(t)
	examples := map[reflect.Kind]any{
		reflect.Bool:   true,
		reflect.String: "https://example.com/text",
		reflect.Int:    307,
		reflect.Int64:  307,
	}
	for i, field := range ScalarFields() {
		assert.NotEqual(t, "password", field.Name)
		example := examples[field.Type.Kind()]
		op := create(fmt.Sprint("code", i), "https://example.com/")
		field.Set(&op.Fields, example)
		result := f.write(owner, op)[0]
		require.NoError(t, result.Err, field.Name)

		stored := f.stored(result.Link.ID)
		assert.EqualValues(t, example, field.Get(&stored.Spec), "save.go and read.go need a column for %s", field.Name)
	}
}
