package console

import (
	"cmp"

	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// personas are the sample visitors that the editor's Try button offers.
var personas = []struct{ name, agent string }{
	{
		name:  "iphone",
		agent: "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 Version/18.0 Mobile/15E148 Safari/604.1",
	},
	{
		name:  "android",
		agent: "Mozilla/5.0 (Linux; Android 15; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36",
	},
	{
		name:  "harmony",
		agent: "Mozilla/5.0 (Phone; OpenHarmony 5.0) AppleWebKit/537.36 Chrome/114.0.0.0 Safari/537.36 Mobile HuaweiBrowser/5.0",
	},
	{
		name:  "wechat",
		agent: "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 MicroMessenger/8.0.50",
	},
	{
		name:  "douyin",
		agent: "Mozilla/5.0 (Linux; Android 15; K; wv) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36 aweme_300000",
	},
	{
		name:  "ipad",
		agent: "Mozilla/5.0 (iPad; CPU OS 18_0 like Mac OS X) AppleWebKit/605.1.15 Version/18.0 Mobile/15E148 Safari/604.1",
	},
	{
		name:  "windows",
		agent: "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36",
	},
	{
		name:  "mac",
		agent: "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/18.0 Safari/605.1.15",
	},
	{name: "preview", agent: "Slackbot-LinkExpanding 1.0"},
}

func (r *request) personaChoices() (all []choice) {
	for _, p := range personas {
		all = append(all, choice{Value: p.agent, Label: r.name("persona", p.name)})
	}
	return all
}

// tryLink works out where the visitor described in the form would be redirected if the form were saved.
func (r *request) tryLink(op links.Op) error {
	form := r.reader(r.form)
	visit := links.Visit{
		UserAgent: cmp.Or(form.text("try.agent"), form.text("try.persona")),
		Country:   form.text("try.country"),
		Region:    form.text("try.region"),
		Language:  form.text("try.language"),
		Path:      form.text("try.path"),
		Query:     form.text("try.query"),
		Address:   form.text("ip"),
		Time:      form.rfc3339("try.time"),
	}
	if form.err != nil {
		return form.err
	}
	explanation, err := r.Links.ExplainOp(r.ctx, r.actor, op, visit)
	if err != nil {
		return r.locateProblem(err)
	}
	r.outcome = editorOutcome{Explanation: &explanation}
	return nil
}
