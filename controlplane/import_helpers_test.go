package controlplane_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// A job is an import or a bulk edit as the API shows it. If Code is set, the API returned a problem instead.
type job struct {
	ID, State, Error, Code, Detail, Repeats          string
	Total, Done, Created, Updated, Unchanged, Failed int
	Problems                                         []struct {
		Line int
		Code string
	}
	AddedDomains []string `json:"added_domains"`
}

func (j job) counts() string {
	return fmt.Sprintf("%s: %d created, %d updated, %d unchanged, failed %v", j.State, j.Created, j.Updated,
		j.Unchanged, j.Problems)
}

func (p *plane) startImport(query, file string) (j job) {
	p.Helper()
	r, err := testbed.Send(
		p.Context(),
		"POST",
		p.URL+"/api/v1/imports?"+query,
		[]byte(file),
		append([]string{"Authorization", "Bearer " + p.Key}, p.Headers...)...)
	require.NoError(p, err)
	require.NoError(p, json.Unmarshal([]byte(r.Body), &j))
	return j
}

func (p *plane) awaitJob(collection string, j job) job {
	p.Helper()
	require.Empty(p, j.Detail)
	p.eventually(func() bool {
		return p.Call(p.Context(), "GET", "/api/v1/"+collection+"/"+j.ID, nil, &j) != nil || j.State != "running"
	})
	return j
}

func (p *plane) runImport(query, file string) job {
	p.Helper()
	return p.awaitJob("imports", p.startImport(query, file))
}

func (p *plane) importResult(j job, query string) string {
	return p.getText("/imports/" + j.ID + "/result?" + query)
}

// linkFields returns the named fields of the link that has a short URL, joined by spaces.
func (p *plane) linkFields(shortURL string, names ...string) string {
	p.Helper()
	found := p.call("GET", "/links?short_url="+url.QueryEscape(shortURL), nil)["links"].([]any)
	require.Len(p, found, 1, shortURL)
	var values []string
	for _, name := range names {
		values = append(values, fmt.Sprint(found[0].(fields)[name]))
	}
	return strings.Join(values, " ")
}

func (p *plane) countLinks() int64 {
	return p.queryInt(`SELECT COUNT(*) FROM links WHERE deleted_seq = 0`)
}
