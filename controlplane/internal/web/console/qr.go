package console

func (r router) addQRPages(linkActions actions) {}
