package ship

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

type request struct{ link, target, peer, query, referrer, agent, forwarded, country, city string }

func (r request) line() []byte {
	return fmt.Appendf(nil, "1\t1700000000.000\t302\t%s:1/a\t%s\tGET\t%s\t%s\t%s\t%s\t\t%s\t%s\t\t%s\t\t0.000\t\n",
		"7"+r.link, r.target, r.peer, r.query, r.referrer, r.agent, r.forwarded, r.country, r.city)
}

func newTestPacker(t *testing.T, key string) *packer {
	path := filepath.Join(t.TempDir(), "geo.mmdb")
	locations := map[string]testbed.Location{"81.2.69.142/31": {"GB", "England", "London"}}
	require.NoError(t, testbed.WriteGeoDB(path, locations))
	geoDB, err := geo.Open(path, path+".copy")
	require.NoError(t, err)
	t.Cleanup(geoDB.Close)
	proxies, err := visitor.ParseProxies([]string{"10.0.0.0/8"})
	require.NoError(t, err)
	p := newPacker("edge", proxies, geoDB)
	p.Reset([]byte(strings.Repeat(key, 32)), visitor.NewBotDetector(visitor.BotList{}))
	return p
}

func (p *packer) pack(t *testing.T, r request) *wire.Click {
	require.True(t, p.add(0, r.line()))
	return &p.Batch.Clicks[len(p.Batch.Clicks)-1]
}

func TestOnlyAMaskAndAKeyedHashOfTheAddressAreShipped(t *testing.T) {
	p := newTestPacker(t, "k")
	first := *p.pack(t, request{peer: "81.2.69.142", agent: "one"})
	assert.Equal(t, "81.2.69.0/24", first.Network.String())
	assert.Equal(t, first.Visitor, p.pack(t, request{peer: "10.0.0.1", forwarded: "81.2.69.142", agent: "one"}).Visitor)
	assert.NotEqual(t, first.Visitor, p.pack(t, request{peer: "81.2.69.143", agent: "one"}).Visitor)
	assert.NotEqual(t, first.Visitor, p.pack(t, request{peer: "81.2.69.142", agent: "two"}).Visitor)
	assert.NotEqual(t, first.Visitor, newTestPacker(t, "x").pack(t, request{peer: "81.2.69.142", agent: "one"}).Visitor)

	shipped, err := s2.Decode(nil, p.Batch.Encode())
	require.NoError(t, err)
	assert.NotContains(t, string(shipped), "69.142")
	assert.NotContains(t, string(shipped), string([]byte{81, 2, 69, 142}))
}

func TestALocationComesFromATrustedHeaderOrElseTheGeoDatabase(t *testing.T) {
	p := newTestPacker(t, "k")
	for r, want := range map[request][2]string{
		{peer: "81.2.69.142"}: {"GB", "London\tEngland\tGB"},
		{peer: "81.2.69.142", country: "CN", city: "Beijing"}:             {"GB", "London\tEngland\tGB"},
		{peer: "10.0.0.1", forwarded: "81.2.69.142", country: "gb"}:       {"GB", "London\tEngland\tGB"},
		{peer: "10.0.0.1", forwarded: "81.2.69.142", country: "XX"}:       {"GB", "London\tEngland\tGB"},
		{peer: "10.0.0.1", forwarded: "81.2.69.142", country: "CN"}:       {"CN", ""},
		{peer: "10.0.0.1", country: "CN", city: "北京"}:                     {"CN", "北京\tCN"},
		{peer: "10.0.0.1", forwarded: "203.0.113.7", country: "T1"}:       {},
		{peer: "10.0.0.1", forwarded: "203.0.113.7", country: "<b>x</b>"}: {},
	} {
		c := p.pack(t, r)
		assert.Equal(t, want, [2]string{p.Batch.Value(c, wire.Country), p.Batch.Value(c, wire.City)}, "%+v", r)
	}
}

func TestAFullBatchFitsInAMessageWhateverVisitorsSend(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	noise := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = byte(35 + random.IntN(220))
			if text[i] == '\\' {
				text[i] = 'x'
			}
		}
		return string(text)
	}
	for _, size := range []int{0, 3, 40, 8000} {
		p := newTestPacker(t, "k")
		for i := 0; !p.Full(); i++ {
			r := request{
				link: fmt.Sprint(i), target: noise(size), peer: "10.0.0.1", forwarded: fmt.Sprintf("2001:%x::1", i),
				query: "channel=" + noise(size), referrer: noise(size), agent: noise(size), city: noise(size),
			}
			require.True(t, p.add(int64(i)<<20, r.line()))
		}
		p.Batch.LogID = "log"
		p.Batch.Range = wire.Range{To: 1 << 40}
		data := p.Batch.Encode()
		assert.Less(t, len(data), 1<<20)
		back, err := wire.DecodeClicks(data)
		require.NoError(t, err)
		assert.Equal(t, p.Batch.Clicks, back.Clicks)
		assert.True(t, utf8.ValidString(strings.Join(back.Strings, " ")))
	}
}

func TestALongUserAgentIsReadWhereverItIsCut(t *testing.T) {
	p := newTestPacker(t, "k")
	for _, pad := range []string{"", " "} {
		c := p.pack(t, request{peer: "192.0.2.1", agent: testbed.Phone + pad + strings.Repeat(`\"`, 2000)})
		assert.Equal(t, []string{"iOS", ""}, []string{p.Batch.Value(c, wire.OS), p.Batch.Value(c, wire.Bot)})
	}
}
