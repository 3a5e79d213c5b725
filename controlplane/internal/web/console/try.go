package console

import (
	"cmp"

	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// personas are visitors to try a link as.
var personas = []struct{ name, agent string }{
	{
		"iphone",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 Version/18.0 Mobile/15E148 Safari/604.1",
	},
	{"android", "Mozilla/5.0 (Linux; Android 15; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36"},
	{
		"harmony",
		"Mozilla/5.0 (Phone; OpenHarmony 5.0) AppleWebKit/537.36 Chrome/114.0.0.0 Safari/537.36 Mobile HuaweiBrowser/5.0",
	},
	{
		"wechat",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 MicroMessenger/8.0.50",
	},
	{
		"douyin",
		"Mozilla/5.0 (Linux; Android 15; K; wv) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36 aweme_300000",
	},
	{
		"ipad",
		"Mozilla/5.0 (iPad; CPU OS 18_0 like Mac OS X) AppleWebKit/605.1.15 Version/18.0 Mobile/15E148 Safari/604.1",
	},
	{"windows", "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36"},
	{"mac", "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/18.0 Safari/605.1.15"},
	{"preview", "Slackbot-LinkExpanding 1.0"},
}

func (r *request) personaChoices() (all []choice) {
	for _, p := range personas {
		all = append(all, choice{p.agent, r.name("persona", p.name)})
	}
	return all
}

// tryLink finds where the form's visitor would go, if the form were saved.
func (r *request) tryLink(op links.Op) error {
	form := r.reader(r.form)
	visit := links.Visit{
		UserAgent: cmp.Or(
			form.text("try.agent"),
			form.text("try.persona"),
		),
		Country:  form.text("try.country"),
		Region:   form.text("try.region"),
		Language: form.text("try.language"),
		Query:    form.text("try.query"),
		Address:  form.text("ip"),
		Time:     form.rfc3339("try.time"),
	}
	if form.err != nil {
		return form.err
	}
	explanation, err := r.Links.Try(r.ctx, r.actor, op, visit)
	if err == nil {
		r.outcome = editorOutcome{Explanation: &explanation}
	}
	return r.locateProblem(err)
}
