package api

func (a *API) previewRoutes(router) {}
