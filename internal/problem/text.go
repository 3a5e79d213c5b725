package problem

import "fmt"

// The console translates messages by their format strings, which a test collects from the calls to this package.
// Build any other message for users, such as a stored reason, with one of the functions below, so that it is found.

// Textf is [fmt.Sprintf] for a message that users are shown.
func Textf(format string, args ...any) string { return fmt.Sprintf(format, args...) }

// Errorf is [fmt.Errorf] for an error whose text users are shown.
func Errorf(format string, args ...any) error { return fmt.Errorf(format, args...) }
