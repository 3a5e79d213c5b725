package testbed

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const documentPath = "/api/v1/openapi.json"

// contract is the OpenAPI document of the build under test. It is fetched once for all servers of a test binary.
var contract struct {
	sync.Mutex
	document   *document
	violations []error
}

// OpenAPIViolations returns all answers so far that did not fit the OpenAPI document. [Send] fails on each, but a
// test that expects an error or retries would not notice. A TestMain therefore calls this after its tests.
func OpenAPIViolations() error {
	contract.Lock()
	defer contract.Unlock()
	return errors.Join(contract.violations...)
}

// checkAgainstOpenAPI validates an answer of the API. It does so only in tests, and only for a server that names its
// document in a Link header, which mocks and the first release do not.
func checkAgainstOpenAPI(ctx context.Context, request *http.Request, reply Reply) error {
	described := strings.Contains(reply.Header.Get("Link"), documentPath)
	if !testing.Testing() || !described || !strings.HasPrefix(request.URL.Path, "/api/v1/") {
		return nil
	}
	contract.Lock()
	defer contract.Unlock()
	if contract.document == nil {
		source := url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: documentPath}
		fetched, err := fetchDocument(ctx, source.String())
		if err != nil {
			return fmt.Errorf("read the OpenAPI document: %w", err)
		}
		contract.document = fetched
	}
	err := contract.document.check(request.Method, request.URL.EscapedPath(), reply)
	if err != nil {
		err = fmt.Errorf("%s %s: the %d does not fit the OpenAPI document: %w",
			request.Method, request.URL.Path, reply.Status, err)
		contract.violations = append(contract.violations, err)
	}
	return err
}

// A document is an OpenAPI 3.1 document, whose schemas are JSON Schema 2020-12.
type document struct {
	paths    map[string]any
	compiler *jsonschema.Compiler
}

func fetchDocument(ctx context.Context, address string) (*document, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	root, err := jsonschema.UnmarshalJSON(response.Body)
	if err != nil {
		return nil, err
	}
	return newDocument(root)
}

func newDocument(root any) (*document, error) {
	d := &document{paths: objectAt(root, "paths"), compiler: jsonschema.NewCompiler()}
	if len(d.paths) == 0 {
		return nil, errors.New("it has no paths")
	}
	d.compiler.AssertFormat()
	return d, d.compiler.AddResource("urn:openapi", root)
}

func (d *document) check(method, path string, reply Reply) error {
	template := d.template(path)
	method = strings.ToLower(method)
	responses := objectAt(d.paths, template, method, "responses")
	if responses == nil {
		isReference := strings.HasPrefix(path, "/api/v1/docs") || strings.HasPrefix(path, "/api/v1/openapi")
		if reply.Status >= http.StatusBadRequest || isReference {
			return nil
		}
		return errors.New("the operation is not declared")
	}
	status := strconv.Itoa(reply.Status)
	if responses[status] == nil && reply.Status >= http.StatusBadRequest {
		status = "default"
	}
	if responses[status] == nil {
		return errors.New("the status is not declared")
	}
	sent := mediaType(reply.Header.Get("Content-Type"))
	for declared := range objectAt(responses, status, "content") {
		if mediaType(declared) != sent {
			continue
		}
		if sent != "application/json" && sent != "application/problem+json" {
			return nil
		}
		return d.validate(reply.Body, "paths", template, method, "responses", status, "content", declared, "schema")
	}
	return fmt.Errorf("the media type %q is not declared", sent)
}

// validate checks JSON against the schema that some keys lead to in the document.
func (d *document) validate(body string, keys ...string) error {
	for i, key := range keys {
		keys[i] = url.PathEscape(strings.ReplaceAll(key, "/", "~1"))
	}
	location := "urn:openapi#/" + strings.Join(keys, "/")
	schema, err := d.compiler.Compile(location) // The compiler caches its results.
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

// template returns the declared path that matches path. If several match, it takes the one with the fewest parameters.
func (d *document) template(path string) (best string) {
	segments := strings.Split(path, "/")
	for template := range d.paths {
		matches := slices.EqualFunc(strings.Split(template, "/"), segments, func(declared, given string) bool {
			return declared == given || strings.HasPrefix(declared, "{")
		})
		if matches && (best == "" || strings.Count(template, "{") < strings.Count(best, "{")) {
			best = template
		}
	}
	return best
}

// objectAt returns the JSON object that some keys lead to, or nil.
func objectAt(value any, keys ...string) map[string]any {
	object, _ := value.(map[string]any)
	for _, key := range keys {
		object, _ = object[key].(map[string]any)
	}
	return object
}

func mediaType(contentType string) string {
	name, _, _ := mime.ParseMediaType(contentType) // A malformed type matches no declared type.
	return name
}
