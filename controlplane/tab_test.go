package controlplane_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/PuerkitoBio/goquery"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// A tab is a browser without scripts. It keeps cookies, follows redirects and fills in forms.
type tab struct {
	p       *plane
	cookies map[string]string
	headers []string
	// The remaining fields describe the current page.
	testbed.Reply
	address string
	page    *goquery.Document
}

func (p *plane) newTab(headers ...string) *tab {
	return &tab{p: p, cookies: map[string]string{}, headers: headers}
}

// newUserTab adds a user, and returns a tab in which the user is signed in. rank is the user's role in the
// installation. role is the user's role in the default workspace, or empty for none.
func (p *plane) newUserTab(email, rank, role string) *tab {
	p.Helper()
	p.call("POST", "/users", fields{"email": email, "password": anyPassword, "role": rank})
	if role != "" {
		p.call("PUT", "/members/"+email, fields{"role": role})
	}
	return p.newTab().open("/").submit("sign-in", "email", email, "password", anyPassword)
}

func (b *tab) open(address string) *tab {
	b.p.Helper()
	return b.send("GET", address, nil)
}

func (b *tab) send(method, address string, form url.Values, headers ...string) *tab {
	b.p.Helper()
	var cookies []string
	for name, value := range b.cookies {
		cookies = append(cookies, name+"="+value)
	}
	b.address = strings.TrimPrefix(address, b.p.cfg.AdminURL)
	address = b.address
	if strings.HasPrefix(address, "/") {
		address = b.p.URL + address
	}
	var err error
	b.Reply, err = testbed.Send(
		b.p.Context(),
		method,
		address,
		[]byte(form.Encode()),
		slices.Concat(
			[]string{"Content-Type", "application/x-www-form-urlencoded", "Cookie", strings.Join(cookies, "; ")},
			b.headers,
			headers,
		)...)
	require.NoError(b.p, err)
	for _, c := range (&http.Response{Header: b.Header}).Cookies() {
		b.cookies[c.Name] = c.Value
	}
	if to := b.Location(); to != "" {
		return b.open(to)
	}
	b.page, err = goquery.NewDocumentFromReader(strings.NewReader(b.Body))
	require.NoError(b.p, err)
	return b
}

// submit posts the first form for an action, with the values that the page shows. pairs holds the names and values of
// the fields to change.
func (b *tab) submit(action string, pairs ...string) *tab {
	b.p.Helper()
	return b.submitAt("do="+action, pairs...)
}

// decide submits the form for a decision on a case's page.
func (b *tab) decide(action string) *tab {
	b.p.Helper()
	return b.submitAt("action=" + action)
}

func (b *tab) submitAt(action string, pairs ...string) *tab {
	b.p.Helper()
	form := b.page.Find(`form[action*="` + action + `"]`).First()
	require.NotEmpty(b.p, form.Nodes, "no form for %s on %s: %s", action, b.address, b.text("main"))
	values := url.Values{}
	inputs := form.Find("input:not([type=checkbox]), input[checked], textarea, select")
	for _, field := range inputs.Filter("[name]").EachIter() {
		values.Add(field.AttrOr("name", ""), valueOf(field))
	}
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(pair[0], pair[1])
	}
	return b.send("POST", form.AttrOr("action", ""), values)
}

func valueOf(field *goquery.Selection) string {
	switch goquery.NodeName(field) {
	case "textarea":
		return strings.ReplaceAll(field.Text(), "\n", "\r\n")
	case "select":
		return field.Find("[selected]").AttrOr("value", field.Find("option").AttrOr("value", ""))
	}
	return field.AttrOr("value", "")
}

func (b *tab) follow(selector string) *tab {
	b.p.Helper()
	to, found := b.page.Find(selector).Attr("href")
	require.True(b.p, found, "no %s on %s: %s", selector, b.address, b.text("main"))
	return b.open(to)
}

func (b *tab) text(selector string) string {
	return strings.Join(strings.Fields(b.page.Find(selector).Text()), " ")
}

func (b *tab) value(name string) string { return valueOf(b.page.Find(`[name="` + name + `"]`)) }

func (b *tab) alert() string { return b.text("main [role=alert]") }

// newTab returns a second tab that shares this tab's cookies.
func (b *tab) newTab() *tab { return &tab{p: b.p, cookies: b.cookies, headers: b.headers} }

// invalidField returns the name of the field that the page marks as invalid.
func (b *tab) invalidField() string { return b.page.Find("[aria-invalid]").AttrOr("name", "") }

// requireOK requires that the last form was accepted.
func (b *tab) requireOK() *tab {
	b.p.Helper()
	require.Equal(b.p, 200, b.Status, b.alert())
	return b
}

// email returns the address of the user who is signed in.
func (b *tab) email() string { return b.open("/").text(".menu.end .items > p") }
