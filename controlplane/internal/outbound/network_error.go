package outbound

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"syscall"

	"github.com/edgelink/edgelink/internal/problem"
)

// A networkError says in plain words why a request got no answer.
type networkError struct {
	text  string
	cause error
}

func (e networkError) Error() string { return e.text }
func (e networkError) Unwrap() error { return e.cause }

func describeNetworkError(cause error) string {
	_, unknownHost := errors.AsType[*net.DNSError](cause)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](cause)
	network, isNetwork := errors.AsType[net.Error](cause)
	switch {
	case unknownHost:
		return problem.Textf("its host name could not be found")
	case isNetwork && network.Timeout():
		return problem.Textf("it did not answer in time")
	case errors.Is(cause, syscall.ECONNREFUSED):
		return problem.Textf("its server refused the connection")
	case badCertificate:
		return problem.Textf("its certificate is expired, is for another host, or is not trusted")
	case errors.Is(cause, http.ErrSchemeMismatch):
		return problem.Textf("its server does not use HTTPS on that port")
	default:
		return problem.Textf("the connection failed: %v", cause)
	}
}
