package console

func (r router) addInstallationPages() {}
