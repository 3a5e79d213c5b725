package api

import (
	"context"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gin-gonic/gin"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const problemType = "application/problem+json"

func (a *API) explain(ctx context.Context, err error) *problem.Problem {
	return problem.FromError(ctx, a.Log, err)
}

// refusal carries a problem through huma.
type refusal struct{ *problem.Problem }

func (r refusal) GetStatus() int          { return r.Status }
func (refusal) ContentType(string) string { return problemType }

// abort answers with a problem outside of huma.
func abort(c *gin.Context, p *problem.Problem) {
	advise(c.Header, p)
	c.Data(p.Status, problemType, append(plainjson.Encode(p), '\n'))
	c.Abort()
}

func advise(setHeader func(name, value string), p *problem.Problem) {
	switch p.Status {
	case http.StatusUnauthorized:
		setHeader("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		setHeader("Retry-After", strconv.Itoa(int(p.RetryAfter.Seconds())+1))
	}
}

// restate gives huma's own complaints the shape of all other problems.
func restate(ctx huma.Context, _ string, body any) (any, error) {
	switch e := body.(type) {
	case refusal:
		advise(ctx.SetHeader, e.Problem)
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
	schema := api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[problem.Problem](), true, "")
	return &huma.Response{Description: "A problem", Content: map[string]*huma.MediaType{problemType: {Schema: schema}}}
}
