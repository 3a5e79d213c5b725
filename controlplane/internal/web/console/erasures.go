package console

func (r router) addErasurePages() {}
