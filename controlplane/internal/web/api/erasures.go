package api

func (a *API) erasureRoutes(router) {}
