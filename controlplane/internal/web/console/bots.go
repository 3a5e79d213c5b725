package console

import (
	"net/url"
	"strings"
)

func (r *request) botValues() (url.Values, error) {
	list, err := r.Settings.Bots(r.ctx, r.actor)
	networks := make([]string, len(list.Networks))
	for i, network := range list.Networks {
		networks[i] = network.String()
	}
	return valuesOf(map[string]any{
		"networks": strings.Join(networks, "\n"),
		"agents":   strings.Join(list.UserAgents, "\n"),
	}), err
}

func (r *request) botsPage() error {
	values, err := r.botValues()
	if err != nil {
		return err
	}
	return r.render("bots", values)
}

func (r *request) saveBots() error {
	if _, err := r.mergeForm(r.botValues); err != nil {
		return err
	}
	form := r.reader(r.form)
	_, receipt, err := r.Settings.SetBots(r.ctx, r.actor, form.lines("networks"), form.lines("agents"))
	return r.finishWithReceipt("saved", receipt, err)
}
