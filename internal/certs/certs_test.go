package certs

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

func TestCertificatesArePairedWithTheirKeysUnderAnyNames(t *testing.T) {
	dir := t.TempDir()
	authority, err := testbed.NewAuthority(dir)
	require.NoError(t, err)
	_, err = Open(dir)
	assert.ErrorContains(t, err, "no file has a certificate")

	in := func(name string) string { return filepath.Join(dir, name) }
	require.NoError(t, authority.Issue(in("1.crt"), in("elsewhere/key"), "exact", "Sho.rt", "www.go.example"))
	require.NoError(t, authority.Issue(in("2.crt"), in("2.key"), "wildcard", "*.go.example", "../outside"))
	require.NoError(t, authority.Issue(in("3.crt"), filepath.Join(t.TempDir(), "3.key"), "keyless", "keyless.example"))
	folder, err := Open(dir)
	require.NoError(t, err)
	set := folder.Set()
	wantByName := map[string]string{"sho.rt": "exact", "www.go.example": "exact", "a.go.example": "wildcard"}
	for name, want := range wantByName {
		assert.Equal(t, want, set.choose(name).Leaf.Subject.CommonName, name)
	}
	assert.Same(t, set[DefaultName], set.choose("keyless.example"))
	assert.NotContains(t, set, "../outside")
}
