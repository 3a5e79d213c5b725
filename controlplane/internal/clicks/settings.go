package clicks

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/db"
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

// Settings is what edges need in order to tell visitors apart.
type Settings struct {
	db      *db.DB
	changes *changes.Log
}

// OpenSettings makes the key for visitors if the database is new.
func OpenSettings(ctx context.Context, d *db.DB, changeLog *changes.Log) (*Settings, error) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	if _, err := d.Seed(ctx, `INSERT INTO click_settings (id, visitor_key, bots) VALUES (1, ?, '{}')`, key); err != nil {
		return nil, fmt.Errorf("make the key for visitors: %w", err)
	}
	return &Settings{db: d, changes: changeLog}, nil
}

// Bots returns what counts as a bot besides the known ones.
func (s *Settings) Bots(ctx context.Context) (visitor.BotList, error) { return origin.Bots(ctx, s.db) }

// SetBots replaces that list. It holds for the clicks that edges ship from then on.
func (s *Settings) SetBots(ctx context.Context, networks, agents []string) (list visitor.BotList, _ changes.Receipt, err error) {
	if list.Networks, err = parseNetworks(networks); err != nil {
		return list, changes.Receipt{}, err
	}
	if list.Agents, err = cleanAgents(agents); err != nil {
		return list, changes.Receipt{}, err
	}
	ticket, err := s.changes.Commit(ctx, func(ctx context.Context, tx *changes.Tx) error {
		tx.AppendBots(list)
		_, err := tx.ExecContext(ctx, `UPDATE click_settings SET bots = ? WHERE id = 1`, string(wire.Encode(list)))
		return err
	})
	if err != nil {
		return list, changes.Receipt{}, fmt.Errorf("store the list of bots: %w", err)
	}
	return list, s.changes.Await(ctx, ticket), nil
}

func parseNetworks(given []string) (networks []netip.Prefix, _ error) {
	if len(given) > maxBotNetworks {
		return nil, problem.Invalid("networks", "too_many_bots", "the list has %d networks; the limit is %d", len(given), maxBotNetworks)
	}
	for _, text := range given {
		if strings.TrimSpace(text) == "" {
			continue
		}
		network, err := visitor.ParseNetwork(text)
		if err != nil {
			return nil, problem.Invalid("networks", "network_invalid", "%v", err)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

func cleanAgents(given []string) (agents []string, _ error) {
	if len(given) > maxBotAgents {
		return nil, problem.Invalid("agents", "too_many_bots", "the list has %d user agents; the limit is %d", len(given), maxBotAgents)
	}
	for _, text := range given {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		if n := utf8.RuneCountInString(text); n < minAgentLength || n > maxAgentLength || strings.ContainsFunc(text, unicode.IsControl) {
			return nil, problem.Invalid("agents", "agent_invalid",
				"%.40q is not one line of %d to %d characters; give a telling part of the user agent", text, minAgentLength, maxAgentLength)
		}
		agents = append(agents, text)
	}
	return agents, nil
}
