package client

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFailedJobsErrorHasAdvice(t *testing.T) {
	const cause = "the scheme myapp: is not allowed; an admin can allow it in the installation's settings"
	err := job{State: "failed", Error: cause}.err("link")
	const advice = ` (run "edgelink settings allow --scheme myapp", or start the server with --allow-scheme)`
	assert.EqualError(t, err, "the job has stopped: "+cause+advice)
}
