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

// The list of bots fits in one message of the change log.
const (
	maxBotNetworks = 10_000
	maxBotAgents   = 500
	// A shorter part of a user agent would be found in people's too.
	minAgentLength, maxAgentLength = 3, 100
)

// Bots returns what counts as a bot besides the known ones.
func (s *Store) Bots(ctx context.Context, actor accounts.Actor) (visitor.BotList, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return visitor.BotList{}, err
	}
	settings, err := origin.ReadSettings(ctx, s.db)
	return settings.Bots, err
}

// SetBots replaces that list. It holds for the clicks that edges ship from then on.
func (s *Store) SetBots(
	ctx context.Context,
	actor accounts.Actor,
	networks, agents []string,
) (list visitor.BotList, _ receipts.Receipt, err error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return list, receipts.Receipt{}, err
	}
	if list.Networks, err = parseNetworks(networks); err != nil {
		return list, receipts.Receipt{}, err
	}
	if list.UserAgents, err = parseAgents(agents); err != nil {
		return list, receipts.Receipt{}, err
	}
	point, err := s.edit(ctx, actor, func(s *wire.Settings) { s.Bots = list })
	if err != nil {
		return list, receipts.Receipt{}, err
	}
	return list, s.receipts.Await(ctx, point), nil
}

func parseNetworks(given []string) ([]netip.Prefix, error) {
	if len(given) > maxBotNetworks {
		return nil, problem.Invalid(
			"networks",
			"too_many_bots",
			"the list has %d networks; the limit is %d",
			len(given),
			maxBotNetworks,
		)
	}
	networks, err := visitor.ParseNetworks(given)
	if err != nil {
		return nil, problem.Invalid("networks", "network_invalid", "%v", err)
	}
	return networks, nil
}

func parseAgents(given []string) (agents []string, _ error) {
	if len(given) > maxBotAgents {
		return nil, problem.Invalid(
			"agents",
			"too_many_bots",
			"the list has %d user agents; the limit is %d",
			len(given),
			maxBotAgents,
		)
	}
	for _, text := range given {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		if n := utf8.RuneCountInString(
			text,
		); n < minAgentLength || n > maxAgentLength ||
			strings.ContainsFunc(text, unicode.IsControl) {
			return nil, problem.Invalid(
				"agents",
				"agent_invalid",
				"%.40q is not one line of %d to %d characters; give a telling part of the user agent",
				text,
				minAgentLength,
				maxAgentLength,
			)
		}
		agents = append(agents, text)
	}
	return agents, nil
}
