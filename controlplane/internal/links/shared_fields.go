package links

import (
	"context"
	"math"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

// SharedFields returns the fields in which many links can have the same value.
func SharedFields() []Field {
	return slices.DeleteFunc(slices.Clone(allFields), func(f Field) bool { return f.Name == "external_id" })
}

// ValidateFields makes those checks of an edit that depend on no link. If the fields set a password, it returns the
// password's hash, which any number of ops can then use with [Op.Hashed].
func (s *Store) ValidateFields(ctx context.Context, actor accounts.Actor, fields Fields) (hash string, _ error) {
	const anyLink = math.MaxInt64
	r, err := s.newRequest(ctx, actor, []Op{{ID: anyLink, Fields: fields}})
	if err != nil {
		return "", err
	}
	return r.tasks[0].Password.Value, r.tasks[0].invalid
}
