package patch

// An AnyField is a pointer to a [Field] of any type, for code that handles all fields of a struct alike.
type AnyField interface {
	// IsGiven reports whether the field has a value or is null.
	IsGiven() bool
	// Any returns the field's value.
	Any() any
	// SetAny gives the field a value, which must have the field's type.
	SetAny(value any)
}

// IsGiven implements [AnyField].
func (f *Field[T]) IsGiven() bool { return f.Given }

// Any implements [AnyField].
func (f *Field[T]) Any() any { return f.Value }

// SetAny implements [AnyField].
func (f *Field[T]) SetAny(value any) { *f = Set(value.(T)) }
