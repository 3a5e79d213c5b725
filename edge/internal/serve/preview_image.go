package serve

func (x *exchange) servePreviewImage() int { return x.serveSite() }
