package api

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gin-gonic/gin"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const problemType = "application/problem+json"

// toProblem converts an error to the problem that the client gets, and logs the error if it is unexpected.
func (a *API) toProblem(ctx context.Context, err error) *problem.Problem {
	return problem.FromError(ctx, a.Log, err)
}

// A problemError carries a problem through huma, which reads the status and the content type from it.
type problemError struct{ *problem.Problem }

func (r problemError) GetStatus() int          { return r.Status }
func (problemError) ContentType(string) string { return problemType }

// abort responds with a problem, for code that runs outside huma.
func abort(c *gin.Context, p *problem.Problem) {
	setProblemHeaders(c.Header, p)
	c.Data(p.Status, problemType, append(plainjson.Encode(p), '\n'))
	c.Abort()
}

func (a *API) abortWithError(c *gin.Context, err error) {
	abort(c, a.toProblem(c.Request.Context(), err))
}

func setProblemHeaders(setHeader func(name, value string), p *problem.Problem) {
	switch p.Status {
	case http.StatusUnauthorized:
		setHeader("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		setHeader("Retry-After", strconv.Itoa(int(p.RetryAfter.Seconds())+1))
	}
}

// normalizeProblem is a huma transformer. It converts huma's own errors to the format of all other problems, and sets
// the headers that a handler's problem needs.
func normalizeProblem(ctx huma.Context, _ string, body any) (any, error) {
	switch e := body.(type) {
	case problemError:
		setProblemHeaders(ctx.SetHeader, e.Problem)
	case *huma.ErrorModel:
		p := problem.New(e.Status, "request_invalid", "%s", e.Detail)
		if len(e.Errors) > 0 {
			first := e.Errors[0]
			_, p.Field, _ = strings.Cut(first.Location, ".")
			p.Detail = first.Location + ": " + first.Message
		}
		return p, nil
	}
	return body, nil
}

func problemResponse(api huma.API) *huma.Response {
	return &huma.Response{
		Description: "The request failed. The body describes the problem.",
		Content:     map[string]*huma.MediaType{problemType: {Schema: schemaRef[problem.Problem](api)}},
	}
}
