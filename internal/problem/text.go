package problem

import "fmt"

// The console translates messages by their formats, and a test finds those in the calls to this package. So a message
// for users that is no problem's whole detail, such as a stored reason, is made by one of the functions below.

// Textf is [fmt.Sprintf] for a message that users are shown.
func Textf(format string, args ...any) string { return fmt.Sprintf(format, args...) }

// Errorf is [fmt.Errorf] for an error whose text users are shown.
func Errorf(format string, args ...any) error { return fmt.Errorf(format, args...) }
