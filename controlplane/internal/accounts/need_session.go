package accounts

// NeedSession refuses an actor who has come with a key, and not by signing in.
func (a Actor) NeedSession() error {
	if a.session == 0 {
		return needsSession()
	}
	return nil
}
