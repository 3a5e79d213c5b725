package link

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheShortCutAgreesWithTheParser(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	taken := 0
	some := func(n int, pieces string) (text string) {
		all := strings.Split(pieces, " ")
		for range random.IntN(n + 1) {
			text += all[random.IntN(len(all))]
		}
		return text
	}
	for range 30_000 {
		raw := "http" + some(
			1,
			"s",
		) + "://" + some(
			3,
			"a. b example. 1. 0x1 - . xn-- xn--a. A :80 @",
		) + some(
			2,
			"com com cn 0x 1",
		) + "/" +
			some(
				8,
				`a B 1 / / . .. %2e %2E %2F % %zz ? # & = ~ ! $ ( ) * + , ; : @ ' ^ | \ [ é`,
			)
		if quick, ok := parseCanonical(raw); ok {
			parsed, err := parseDestination(raw, nil)
			require.NoError(t, err, raw)
			require.Equal(t, parsed, quick)
			taken++
		}
	}
	assert.Greater(t, taken, 1000)
}
