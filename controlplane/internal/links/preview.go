package links

func (v *validator) validatePreview(*validatedOp) error { return nil }
