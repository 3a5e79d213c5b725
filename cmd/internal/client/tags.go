package client

import (
	"context"
	"encoding/json"
	"fmt"
)

type tags struct{ apiClient }

func (c *tags) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/tags", nil), func(answer object) {
		var names []string
		_ = json.Unmarshal(answer["tags"], &names) // The server sends a list of strings.
		for _, name := range names {
			fmt.Println(name)
		}
	})
}
