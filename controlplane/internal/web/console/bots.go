package console

import (
	"net/url"
	"strings"
)

func (v *visit) botValues() (url.Values, error) {
	list, err := v.Settings.Bots(v.ctx, v.actor)
	networks := make([]string, len(list.Networks))
	for i, network := range list.Networks {
		networks[i] = network.String()
	}
	return valuesOf(map[string]any{
		"networks": strings.Join(networks, "\n"),
		"agents":   strings.Join(list.UserAgents, "\n"),
	}), err
}

func (v *visit) botsPage() error {
	values, err := v.botValues()
	if err != nil {
		return err
	}
	return v.render("bots", values)
}

func (v *visit) saveBots() error {
	if _, err := v.mergeForm(v.botValues); err != nil {
		return err
	}
	form := v.read(v.form)
	_, receipt, err := v.Settings.SetBots(v.ctx, v.actor, form.lines("networks"), form.lines("agents"))
	return v.written("saved", receipt, err)
}
