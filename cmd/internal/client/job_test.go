package client

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFailedJobsErrorHasAdvice(t *testing.T) {
	const cause = "the scheme myapp: is not allowed; whoever runs the server can allow it"
	err := job{State: "failed", Error: cause}.err("link")
	assert.EqualError(t, err, "the job has stopped: "+cause+" (start the server with --allow-scheme)")
}
