package client

type settings struct{}
