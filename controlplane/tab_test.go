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
	// These are about the page that it shows.
	testbed.Reply
	at   string
	page *goquery.Document
}

func (p *plane) tab(headers ...string) *tab {
	return &tab{p: p, cookies: map[string]string{}, headers: headers}
}

// user adds one with a role in the installation and, unless that is empty, one in the default workspace.
func (p *plane) user(email, rank, role string) *tab {
	p.Helper()
	p.call("POST", "/users", fields{"email": email, "password": anyPassword, "role": rank})
	if role != "" {
		p.call("PUT", "/members/"+email, fields{"role": role})
	}
	return p.tab().open("/").submit("sign-in", "email", email, "password", anyPassword)
}

func (b *tab) open(address string) *tab { b.p.Helper(); return b.send("GET", address, nil) }

func (b *tab) send(method, address string, form url.Values, headers ...string) *tab {
	b.p.Helper()
	var cookies []string
	for name, value := range b.cookies {
		cookies = append(cookies, name+"="+value)
	}
	b.at = strings.TrimPrefix(address, b.p.cfg.AdminURL)
	if address = b.at; strings.HasPrefix(address, "/") {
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

// submit posts the first form whose action has some text, as it is shown but for the pairs.
func (b *tab) submit(action string, pairs ...string) *tab {
	b.p.Helper()
	return b.submitAt("do="+action, pairs...)
}

// decide presses a button on a case's page, and confirms.
func (b *tab) decide(action string) *tab { b.p.Helper(); return b.submitAt("action=" + action) }

func (b *tab) submitAt(action string, pairs ...string) *tab {
	b.p.Helper()
	form := b.page.Find(`form[action*="` + action + `"]`).First()
	require.NotEmpty(b.p, form.Nodes, "no form for %s on %s: %s", action, b.at, b.text("main"))
	values := url.Values{}
	for _, field := range form.Find("input:not([type=checkbox]), input[checked], textarea, select").Filter("[name]").EachIter() {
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
	require.True(b.p, found, "no %s on %s: %s", selector, b.at, b.text("main"))
	return b.open(to)
}

func (b *tab) text(selector string) string {
	return strings.Join(strings.Fields(b.page.Find(selector).Text()), " ")
}

func (b *tab) value(name string) string { return valueOf(b.page.Find(`[name="` + name + `"]`)) }

func (b *tab) alert() string { return b.text("main [role=alert]") }

// another returns a second tab of the same browser.
func (b *tab) another() *tab { return &tab{p: b.p, cookies: b.cookies, headers: b.headers} }

// fault returns the name of the field that the page has a problem beside.
func (b *tab) fault() string { return b.page.Find("[aria-invalid]").AttrOr("name", "") }

// done requires that the form before has been carried out.
func (b *tab) done() *tab {
	b.p.Helper()
	require.Equal(b.p, 200, b.Status, b.alert())
	return b
}

// email returns that of the user who is signed in.
func (b *tab) email() string { return b.open("/").text(".menu.end .items > p") }
