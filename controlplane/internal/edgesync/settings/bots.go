package settings

import (
	"context"
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

// These limits make the list of bots fit in one message of the change log.
const (
	maxBotNetworks = 10_000
	maxBotAgents   = 500
	// A substring shorter than minAgentLength would also match the user agents of people.
	minAgentLength = 3
	maxAgentLength = 100
)

// Bots returns the networks and user agents that count as bots in addition to the built-in ones.
func (s *Store) Bots(ctx context.Context, actor accounts.Actor) (visitor.BotList, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return visitor.BotList{}, err
	}
	settings, err := origin.ReadSettings(ctx, s.db)
	return settings.Bots, err
}

// SetBots replaces the list of additional bots. The list applies to the clicks that edges ship from then on.
func (s *Store) SetBots(
	ctx context.Context,
	actor accounts.Actor,
	networks, agents []string,
) (list visitor.BotList, _ receipts.Receipt, err error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return list, receipts.Receipt{}, err
	}
	list.Networks, err = parseNetworks(networks)
	if err != nil {
		return list, receipts.Receipt{}, err
	}
	list.UserAgents, err = parseAgents(agents)
	if err != nil {
		return list, receipts.Receipt{}, err
	}
	point, err := s.edit(ctx, actor, func(settings *wire.Settings) { settings.Bots = list })
	if err != nil {
		return list, receipts.Receipt{}, err
	}
	return list, s.receipts.Await(ctx, point), nil
}

func parseNetworks(given []string) ([]netip.Prefix, error) {
	if len(given) > maxBotNetworks {
		return nil, problem.Invalid("networks", "too_many_bots",
			"the list has %d networks; the limit is %d", len(given), maxBotNetworks)
	}
	networks, err := visitor.ParseNetworks(given)
	if err != nil {
		return nil, problem.Invalid("networks", "network_invalid", "%v", err)
	}
	return networks, nil
}

func parseAgents(given []string) (agents []string, _ error) {
	if len(given) > maxBotAgents {
		return nil, problem.Invalid("agents", "too_many_bots",
			"the list has %d user agents; the limit is %d", len(given), maxBotAgents)
	}
	for _, text := range given {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		length := utf8.RuneCountInString(text)
		if length < minAgentLength || length > maxAgentLength || strings.ContainsFunc(text, unicode.IsControl) {
			return nil, problem.Invalid("agents", "agent_invalid",
				"%.40q is not one line of %d to %d characters; give a telling part of the user agent", text,
				minAgentLength, maxAgentLength)
		}
		agents = append(agents, text)
	}
	return agents, nil
}
